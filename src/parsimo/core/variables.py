"""The kinds of variable."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from . import limits
from .errors import InputError, whole_number


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    log: bool = False
    step: float | None = None
    size: int | None = None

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
        object.__setattr__(self, "size", _checked_size(self.size))
        if self.step is None:
            return
        if (
            isinstance(self.step, bool)
            or not isinstance(self.step, numbers.Real)
            or not 0 < self.step < math.inf
        ):
            raise InputError(f"A step must be a number above 0, not {self.step!r}.")
        if self.low < self.high and self.step > (self.high - self.low) * (1 + 1e-9):
            raise InputError(
                f"A step of {self.step} leaves only {self.low} below {self.high}. Make it smaller, or raise high."
            )
        if max(abs(self.low), abs(self.high)) > self.step * 2**50:
            raise InputError(f"A step of {self.step} is lost in the last digits of the bounds. Leave it out.")

    @property
    def element(self) -> Self:
        """One element of it, if it is an array."""
        return self if self.size is None else replace(self, size=None)

    def __str__(self) -> str:
        scale = " on a log scale" if self.log else ""
        steps = f" in steps of {self.step:.15g}" if self.step else ""
        bounds = f"[{self.low:.15g}, {self.high:.15g}]"
        return f"{_times(self.size)}{type(self).__name__.lower()} in {bounds}{steps}{scale}"


class Real(_Range):
    """A number from `low` to `high`. With `log`, each decade gets equal attention.

    With `step`, it is `low` plus a whole number of steps. With `size`, it is an array of so many such numbers.
    """


class Integer(_Range):
    """A whole number from `low` to `high`, both included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for bound in (self.low, self.high):
            if bound != int(bound) or abs(bound) > 2**50:
                raise InputError(f"An integer's bounds must be whole numbers within 2^50, not {bound}.")
        if self.step and self.step != int(self.step):
            raise InputError(f"An integer's step must be a whole number, not {self.step}. Make it a real.")


@dataclass(frozen=True, init=False)
class Choice:
    """One of several unordered values. Arrays hold its index."""

    choices: tuple[str | float | bool | None, ...]
    size: int | None

    def __init__(self, choices: Iterable[str | float | bool | None], size: int | None = None) -> None:
        if isinstance(choices, str | set | frozenset) or not isinstance(choices, Iterable):
            raise InputError(f'Give the choices as a list, such as ["al", "ti"], not {choices!r}.')
        values = tuple(value.item() if isinstance(value, np.generic) else value for value in choices)
        for value in values:
            if not isinstance(value, str | int | float | None) or value != value:
                raise InputError(f"A choice must be text, a number, a boolean or None, not {value!r}.")
        if not values or len(set(values)) < len(values):
            raise InputError(f"Give at least one choice and none twice, not {list(values)}.")
        object.__setattr__(self, "choices", values)
        object.__setattr__(self, "size", _checked_size(size))

    @property
    def element(self) -> "Choice":
        return self if self.size is None else Choice(self.choices)

    def __str__(self) -> str:
        return f"{_times(self.size)}one of {list(self.choices)}"


def _checked_size(size: object) -> int | None:
    return None if size is None else whole_number("size", size, most=limits.VARIABLES)


def _times(size: int | None) -> str:
    return "" if size is None else f"{size} times "


Variable = Real | Integer | Choice
