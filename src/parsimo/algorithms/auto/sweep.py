"""Moves of one variable at a time, at every scale, and their best combination if the effects add up."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points

from .evidence import Batch, cell_widths, whole_designs
from .stencil import SAME, measured, probes, single_moves

MOST_ROUNDS = 12
#: The rounds in a row that may gain nothing, as long as moves add up.
PATIENCE = 4
SCALES = (1e-3, 0.6)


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
    found: list[tuple[float, Ints]] = []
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
    #: Whether the points awaited are a combination, not a round of probes.
    combining: bool = False

    @property
    def found(self) -> Points | None:
        return None if self.centre.id[0] == self.base.id[0] else self.centre

    def step(self, run: Run, rng: Generator) -> tuple["Sweep", Floats | None]:
        """The next points, or None when the sweep is over."""
        if self.batch.awaited(run):
            return self, self._round(rng.integers(run.n_var, size=1), run, rng)
        state = self
        if self.rounds:
            points = self.base + self.batch.successes(run)
            Y = measured(points, run)
            Y[:, 0] -= Y[0, 0]
            prices = self._prices(Y)
            X = None if self.combining else self._combined(points.X, Y, prices, run)
            if X is not None:
                return self._replace(batch=self.batch.then(1, run), combining=True), X
            merits = prices.merits(Y) - prices.merits(Y[0])
            gained = merits.min() < 1.05 * merits[points.id == self.centre.id[0]][0]
            state = self._replace(
                centre=points[[int(merits.argmin())]], misses=0 if gained else self.misses + 1
            )
            if state.misses >= PATIENCE or self.rounds >= MOST_ROUNDS or not adds_up(points.X, Y):
                return state, None
        X = state._round(np.arange(run.n_var), run, rng)
        asking = state._replace(batch=self.batch.then(len(X), run), rounds=self.rounds + 1, combining=False)
        return asking, X if len(X) else None

    def _prices(self, Y: Floats) -> Prices:
        sizes = abs(Y - Y[0]).mean(axis=0) + 1e-50
        rigid = 1e-4 * sizes[1:] ** 2 / sizes[0]
        if self.prices is None:
            return Prices(np.zeros(len(rigid)), rigid)
        return self.prices._replace(flexibility=np.maximum(self.prices.flexibility, rigid * 1e-8))

    def _combined(self, X: Floats, Y: Floats, prices: Prices, run: Run) -> Floats | None:
        """The best combination. The first round always tries one, to learn whether moves add up."""
        rows, axes = single_moves(X, X[0])
        if len(rows) < 2:
            return None
        chosen = combination(Y[0], Y[rows] - Y[0], axes, prices)
        if self.rounds == 1 and len(chosen) < 2:
            chosen = np.argsort(prices.merits(Y[rows]))[: len(rows) // 2 + 1]
        x = X[0].copy()
        x[axes[chosen]] = X[rows[chosen], axes[chosen]]
        return x if run.fresh(x[None])[0] else None

    def _round(self, axes: Ints, run: Run, rng: Generator) -> Floats:
        """One probe on each axis: at a random scale, at one that has worked, or at an earlier design's value."""
        shape, best = (4, len(axes)), self.centre.X[0]
        sizes = np.exp(rng.uniform(np.log(SCALES[0]), np.log(SCALES[1]), shape))
        worked = abs(best - self.base.X[0])
        if (worked > SAME).any():
            repeated = rng.choice(worked[worked > SAME], shape) * rng.normal(1, 0.02, shape)
            sizes = np.where(rng.random(shape) < 0.4, repeated, sizes)
        sizes = np.maximum(sizes, cell_widths(run)[axes])
        values = (best[axes] + sizes * rng.choice([-1, 1], shape)).clip(0, 1)
        designs = whole_designs(run).X
        earlier = designs[rng.integers(len(designs), size=shape), axes]
        values = np.where(
            (rng.random(shape) < 0.3) & (abs(earlier - best[axes]) > SCALES[0]), earlier, values
        )
        return probes(self.base.X[0], axes, np.where(run.unordered[axes], rng.random(shape), values), run)


def adds_up(X: Floats, Y: Floats) -> bool:
    """Whether the latest combination of single moves from X[0] changed each output by the sum of their changes."""
    rows, axes = single_moves(X, X[0])
    moved = (abs(X - X[0]) > SAME).sum(axis=1)
    if moved.max() < 2:
        return False
    last = np.flatnonzero(moved > 1)[-1]
    parts = Y[rows[abs(X[rows, axes] - X[last, axes]) <= SAME]] - Y[0]
    error, size = abs(Y[last] - Y[0] - parts.sum(axis=0)), np.linalg.norm(parts, axis=0)
    matters = np.append(True, (Y[:, 1:] > 0).any(axis=0))
    return bool((error <= 0.02 * size)[matters].all())
