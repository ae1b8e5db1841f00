"""The kinds of variable."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .errors import InputError


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        for bound in (self.low, self.high):
            if not isinstance(bound, numbers.Real) or not math.isfinite(bound):
                raise InputError(f"A bound must be a finite number, not {bound!r}. Give the range to search.")
        if self.low > self.high:
            raise InputError(f"The bounds are reversed: low {self.low} is above high {self.high}. Swap them.")
        if not math.isfinite(float(self.high) - float(self.low)):
            raise InputError(f"The range from {self.low} to {self.high} overflows. Narrow it.")
        if self.log and self.low <= 0:
            raise InputError(f"A log scale needs low above 0, not {self.low}. Raise it, or drop log.")

    def __str__(self) -> str:
        scale = " on a log scale" if self.log else ""
        return f"{type(self).__name__.lower()} in [{self.low:.15g}, {self.high:.15g}]{scale}"


class Real(_Range):
    """A number from `low` to `high`. With `log`, each decade gets equal attention."""


class Integer(_Range):
    """A whole number from `low` to `high`, both included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for bound in (self.low, self.high):
            if bound != int(bound) or abs(bound) > 2**50:
                raise InputError(f"An integer's bounds must be whole numbers within 2^50, not {bound}.")


@dataclass(frozen=True, init=False)
class Choice:
    """One of several unordered values. Arrays hold its index."""

    choices: tuple[str | float | bool | None, ...]

    def __init__(self, choices: Iterable[str | float | bool | None]) -> None:
        if isinstance(choices, str | set | frozenset) or not isinstance(choices, Iterable):
            raise InputError(f'Give the choices as a list, such as ["al", "ti"], not {choices!r}.')
        values = tuple(value.item() if isinstance(value, np.generic) else value for value in choices)
        for value in values:
            if not isinstance(value, str | int | float | None) or value != value:
                raise InputError(f"A choice must be text, a number, a boolean or None, not {value!r}.")
        if not values or len(set(values)) < len(values):
            raise InputError(f"Give at least one choice and none twice, not {list(values)}.")
        object.__setattr__(self, "choices", values)

    def __str__(self) -> str:
        return f"one of {list(self.choices)}"


Variable = Real | Integer | Choice
