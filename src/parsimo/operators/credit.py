"""Shares a budget among sources of points, by what each has gained lately for each evaluation."""

from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Bools, Floats

#: The part of the budget that is shared equally, so that no source is written off for good.
EQUAL_PART = 0.25


class Credit(NamedTuple):
    """One entry for each source. Both fade as evaluations are spent."""

    gain: Floats
    cost: Floats

    @classmethod
    def even(cls, n_sources: int) -> "Credit":
        return cls(np.zeros(n_sources), np.zeros(n_sources))

    def charged(self, source: int, evaluations: int, memory: float) -> "Credit":
        """Record a proposal. What lies `memory` evaluations back counts about a third."""
        fade = np.exp(-evaluations / memory)
        paid = evaluations * (np.arange(len(self.cost)) == source)
        return Credit(self.gain * fade**2, self.cost * fade + paid)

    def rewarded(self, gains: Floats) -> "Credit":
        return self._replace(gain=self.gain + gains)

    def next_source(self, available: Bools) -> int:
        """The source that is furthest behind its share. Untried ones come first, in order."""
        rate = available * self.gain / (self.cost + 0.05 * self.cost.sum() + 1e-9) + 1e-300
        share = EQUAL_PART / available.sum() + (1 - EQUAL_PART) * rate / rate.sum()
        return int(np.where(available, self.cost / share, np.inf).argmin())
