"""The first design of a new local search."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.distances import squared_distances

from .evidence import Batch


class Restart(NamedTuple):
    best: Points
    #: Whether Gaussian processes will search from there. They cannot tell a slight shake from the best design.
    modelled: bool
    batch: Batch
    #: Where a local search should follow.
    found: Points | None = None

    def step(self, run: Run, rng: Generator) -> tuple["Restart", Floats | None]:
        if self.batch.awaited(run):
            return self, self._lonely(run, rng)
        if not len(arrived := self.batch.successes(run)):
            return self._replace(batch=Batch.of(1, run)), self._lonely(run, rng)
        return self._replace(found=arrived[[int(self.batch.holds(arrived).argmax())]]), None

    def _lonely(self, run: Run, rng: Generator) -> Floats:
        """The loneliest of some candidates: from anywhere, or the best design with some variables shaken."""
        X, best = rng.random((20, run.n_var)), self.best.X
        if not self.modelled or rng.random() < 0.5:
            scale = np.exp(rng.uniform(np.log(0.05 if self.modelled else 1e-3), np.log(0.4)))
            X = np.where(rng.random(X.shape) < rng.uniform(0.3, 1), rng.normal(best, scale, X.shape), best)
        X = run.snap(X)
        for _ in range(4):  # while every one is forbidden or risky, come closer to the best design
            if not run.fresh(X).any():
                X = run.snap((X + best) / 2)
        room = squared_distances(X, run.done.X[-500:]).min(axis=1)
        return np.asarray(X[np.argmax(room * run.fresh(X))])
