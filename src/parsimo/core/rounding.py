"""The values that a variable can take when it has a step, or when a template prints only some of its digits."""

import math
import re
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import cached_property

import numpy as np

from .arrays import Floats

#: Up to here, a power of ten is exact as a float. So is one product or quotient with it, rounded as text is read.
_EXACT_POWER = 22
#: A format that leaves fewer values than this is searched as steps are.
_COARSE = 1_000


def _decimal(number: float) -> Decimal:
    """The number as the user wrote it."""
    return Decimal(repr(float(number)))


def _shifted(whole: Floats, powers: Floats | int) -> Floats:
    """whole * 10**powers, as the float that this decimal number is read as."""
    if np.all(np.abs(powers) <= _EXACT_POWER):
        scale = 10.0 ** np.abs(powers)
        return np.where(np.less(powers, 0), whole / scale, whole * scale) + 0.0
    read = np.vectorize(lambda a, b: float(f"{a:.0f}e{b:.0f}") if math.isfinite(a) else a, otypes=[float])
    return np.asarray(read(whole, powers) + 0.0)


@dataclass(frozen=True)
class Steps:
    """`first` plus a whole number of steps, exact in decimals: three steps of 0.1 are 0.3."""

    first: float
    step: float

    @cached_property
    def _in_last_digits(self) -> tuple[float, float, int]:
        first, step = _decimal(self.first), _decimal(self.step)
        power = min(int(number.normalize().as_tuple().exponent) for number in (first or step, step))
        return float(first.scaleb(-power)), float(step.scaleb(-power)), power

    def _level(self, counts: Floats) -> Floats:
        first, step, power = self._in_last_digits
        return _shifted(first + counts * step, power)

    def nearest(self, values: Floats) -> Floats:
        return self._level(np.rint((values - self.first) / self.step))

    def within(self, low: float, high: float) -> tuple[float, float]:
        """The lowest and the highest. A step of 1/3 reaches 1, though no float is a third."""
        counts = (np.array([low, high]) - self.first) / self.step
        lowest, highest = self._level(np.array([np.ceil(counts[0] - 1e-9), np.floor(counts[1] + 1e-9)]))
        return float(lowest), float(highest)


@dataclass(frozen=True)
class Printed:
    """The numbers that a format such as 8.4f, .6e or .5g prints exactly."""

    spec: str

    @cached_property
    def _precision(self) -> tuple[bool, int]:
        """Whether it counts decimals, and how many of those or else of significant digits."""
        stated, kind = re.search(r"\.(\d+)", self.spec), self.spec[-1:].lower()
        count = int(stated[1]) if stated else 6 if kind in ("e", "f", "g", "%") else 17
        return kind in ("f", "%"), count + 2 if kind == "%" else count if kind == "f" else max(
            count + (kind == "e"), 1
        )

    def last_place(self, values: Floats) -> Floats:
        is_fixed, count = self._precision
        if is_fixed:
            return np.full(values.shape, -float(count))
        sizes = np.where(np.isfinite(values) & (values != 0), abs(values), 1)
        return np.asarray(np.floor(np.log10(sizes)) + 1 - count)

    def nearest(self, values: Floats) -> Floats:
        powers = self.last_place(values).clip(min=-300)
        with np.errstate(over="ignore"):
            whole = np.rint(values / 10.0**powers)
        # With more digits than a float has, it is printed exactly as it is.
        return np.where(abs(whole) < 2**53, _shifted(whole, powers), values)

    def within(self, low: float, high: float) -> tuple[float, float]:
        def inwards(bound: float, direction: str) -> float:
            power = int(self.last_place(np.array(float(bound))))
            return float(_decimal(bound).scaleb(-power).to_integral_value(direction).scaleb(power))

        return inwards(low, ROUND_CEILING), inwards(high, ROUND_FLOOR)

    def coarse_steps(self, low: float, high: float) -> "Steps | Printed":
        """Steps, if it leaves few values between the bounds and they are evenly spaced."""
        places = self.last_place(np.array([low, high], dtype=float))
        step = float(f"1e{places[0]:.0f}")
        is_even = self._precision[0] or (places[0] == places[1] and low * high > 0)
        return Steps(0.0, step) if is_even and high - low < _COARSE * step else self
