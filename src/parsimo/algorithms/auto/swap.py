"""The best design with one choice or integer changed. It may only pay once the other variables have followed."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points

from .evidence import Batch

#: A swap has been tried if an earlier one began this close on every axis, and in the same cells.
TRIED = 0.02
CANDIDATES, REMEMBERED, MOST_AT_FIRST = 200, 100, 8


class Swap(NamedTuple):
    best: Points
    #: The designs from which earlier swaps began, after the design that the first one changed.
    earlier: Floats
    #: Whether integers are swapped too. Only Gaussian processes can hold one while they move the others.
    modelled: bool
    batch: Batch
    axis: int = -1
    found: Points | None = None

    @staticmethod
    def axes(modelled: bool, run: Run) -> Ints:
        """With no real variable to follow, a swap is no more than a sweep's probe."""
        return np.flatnonzero((run.unordered | (run.levels > 0) & modelled) & (run.levels == 0).any())

    @classmethod
    def first(cls, run: Run) -> int:
        """How many swaps are due before the best design is polished: one for each other value of a choice."""
        return min(int((run.levels[cls.axes(False, run)] - 1).sum()), MOST_AT_FIRST)

    def step(self, run: Run, rng: Generator) -> tuple["Swap", Floats | None]:
        if self.axis >= 0 and not self.batch.awaited(run):
            landed = self.batch.landed(run)
            return self._replace(found=landed if len(landed) else None), None
        x, axes = self.best.X[0], rng.choice(self.axes(self.modelled, run), CANDIDATES)
        neighbours = x[axes] + rng.choice([-1, 1], len(axes)) / run.levels[axes]
        X = np.tile(x, (len(axes), 1))
        X[np.arange(len(X)), axes] = np.where(run.unordered[axes], rng.random(len(axes)), neighbours)
        X = run.snap(X)
        if self.axis >= 0:  # for a worker that would otherwise wait
            return self, X[run.fresh(X).argmax()] + rng.normal(0, TRIED, len(x)) * (run.levels == 0)
        near = np.where(run.levels, 0.5 / run.levels.clip(1), TRIED)
        tried = np.any([(abs(X - start) < near).all(axis=1) for start in (x, *self.earlier)], axis=0)
        # A sweep may have evaluated the very design already.
        X += 1e-7 * (0.5 - X) * (run.levels == 0) * rng.random()
        rows = np.flatnonzero(~tried & run.fresh(X))
        if not len(rows):
            return self, None
        # The values tried least come first, and choices before integers, whose neighbours the models can guess.
        values = X[np.arange(len(X)), axes]
        trials = (abs(self.earlier[:, axes] - values) < near[axes]).sum(axis=0) + ~run.unordered[axes] / 2
        row = rows[trials[rows].argmin()]
        earlier = np.vstack([self.earlier if len(self.earlier) else x, X[row]])[-REMEMBERED:]
        return self._replace(earlier=earlier, batch=Batch.of(1, run), axis=int(axes[row])), X[row]
