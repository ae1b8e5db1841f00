"""Moves of one variable at a time, at every scale, and their best combination if the effects add up."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points

from .evidence import Batch
from .knobs import K
from .stencil import SAME, measured, probes, single_moves

MOST_ROUNDS = 12
SCALES = np.log([1e-3, 0.6])


class Prices(NamedTuple):
    """What a change of the limits is worth, given that a local search will follow: an augmented Lagrangian."""

    multipliers: Floats
    flexibility: Floats

    def merits(self, Y: Floats, softness: float = 1.0) -> Floats:
        give = self.flexibility * softness
        return np.asarray(
            Y[..., 0] + ((Y[..., 1:] + self.multipliers * give).clip(0, 1e100) ** 2 / (2 * give)).sum(axis=-1)
        )


def combination(start: Floats, changes: Floats, axes: Ints, prices: Prices) -> Ints:
    """The rows of `changes`, at most one for each axis, whose sum with `start` has about the least merit."""
    n_var = axes.max() + 1
    changes, axes = np.vstack([np.zeros((n_var, len(start))), changes]), np.append(np.arange(n_var), axes)
    found = []
    # Soft limits first let two moves through that each break a limit that the other mends.
    for schedule in ([1.0], [1e4, 1e3, 100.0, 10.0, 1.0]):
        chosen, total = np.arange(n_var), start
        for softness in schedule:
            for _ in range(2 * n_var):
                totals = total + (changes - changes[chosen[axes]])
                merits = prices.merits(totals, softness)
                best = merits.argmin()
                if merits[best] >= merits[chosen[0]]:
                    break
                chosen[axes[best]], total = best, totals[best]
        found.append((float(prices.merits(total)), chosen[chosen >= n_var] - n_var))
    return min(found, key=lambda pair: pair[0])[1]


class Sweep(NamedTuple):
    base: Points
    #: The point of best merit so far.
    centre: Points
    batch: Batch
    #: None when no local search has measured them. The limits are then nearly rigid.
    prices: Prices | None = None
    rounds: int = 0
    misses: int = 0
    #: The gain that the combination now under test should bring, if its moves add up.
    promised: float = 0.0

    def step(self, run: Run, rng: Generator) -> tuple["Sweep", Floats | None]:
        """The next points, or None when the sweep is over."""
        if self.batch.awaited(run):
            return self, self._round(rng.integers(run.n_var, size=1), run, rng)
        points = self.base + self.batch.successes(run)
        Y, x = measured(points, run), self.base.X[0]
        Y[:, 0] -= Y[0, 0]
        rows, axes = single_moves(points.X, x)
        if self.rounds and not len(rows):
            return self, None
        state = self
        if self.rounds:
            sizes = abs(Y - Y[0]).mean(axis=0) + 1e-50
            rigid = 1e-4 * sizes[1:] ** 2 / sizes[0]
            prices = Prices(0 * rigid, rigid) if self.prices is None else self.prices
            prices = prices._replace(flexibility=np.maximum(prices.flexibility, rigid * 1e-8))
            merits = prices.merits(Y) - prices.merits(Y[0])
            if not self.promised:
                chosen = combination(Y[0], Y[rows] - Y[0], axes, prices)
                X = x.copy()
                X[axes[chosen]] = points.X[rows[chosen], axes[chosen]]
                promised = prices.merits(Y[0]) - prices.merits(Y[0] + (Y[rows[chosen]] - Y[0]).sum(axis=0))
                if promised > 0 and run.fresh(X[None])[0]:
                    return self._replace(batch=self.batch.then(1, run), promised=float(promised)), X
            best = points[[int(merits.argmin())]]
            gained = merits.min() < 1.05 * merits[points.id == self.centre.id[0]][0]
            if K.debug:
                print("  sweep", run.spent, self.promised, merits.min(), best.F, best.G)
            state = self._replace(centre=best, misses=0 if gained else self.misses + 1)
            adds_up = (
                not self.promised or (abs(merits[self.batch.holds(points)] / self.promised + 1) < 0.1).any()
            )
            if not adds_up or state.misses >= K.sweep_misses or self.rounds >= MOST_ROUNDS:
                return state, None
        X = state._round(np.arange(run.n_var), run, rng)
        asking = state._replace(batch=self.batch.then(len(X), run), rounds=self.rounds + 1, promised=0.0)
        return asking, X if len(X) else None

    def _round(self, axes: Ints, run: Run, rng: Generator) -> Floats:
        """One probe on each axis, away from its best value at a random scale or at one that has worked."""
        shape, best = (4, len(axes)), self.centre.X[0]
        sizes = np.exp(rng.uniform(*SCALES, shape))
        worked = abs(best - self.base.X[0])
        if (worked > SAME).any():
            repeated = rng.choice(worked[worked > SAME], shape) * rng.normal(1, 0.02, shape)
            sizes = np.where(rng.random(shape) < K.repeat, repeated, sizes)
        sizes = np.maximum(sizes, np.where(run.levels, 1 / run.levels.clip(1), 0)[axes])
        values = (best[axes] + sizes * rng.choice([-1, 1], shape)).clip(0, 1)
        return probes(self.base.X[0], axes, np.where(run.unordered[axes], rng.random(shape), values), run)
