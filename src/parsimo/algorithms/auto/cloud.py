"""The search for rough landscapes: a shrinking cloud of designs that follows their quadratic trend.

Ripples, steps and noise average out over a cloud, whose designs lie much further apart than a stencil's.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.trend import fit_trend

from .barrier import solve_quadratics
from .evidence import Batch, cell_widths
from .stencil import in_play, measured
from .texture import bumps

#: Places on the way from the start to a random design, and the bumps there that count, beside the whole change.
TEST_LINE, ROUGH = np.linspace(0.05, 0.5, 10), 0.002
WIDEST, NARROWING = 0.17, 12
#: What a round leaves of the spread, if the middle has stopped moving and if no trend shows.
SHRINK, BLIND_SHRINK = 0.6, 0.35
#: The shares of its variance that a trend may miss, for the objective and for a limit that is heeded.
BLIND, HEEDED = 0.85, 0.5
#: The longest step along an axis, in spreads.
REACH = 2.5
ROUNDS_KEPT, MOST_POINTS, MOST_ROUNDS = 6, 600, 14


class Cloud(NamedTuple):
    start: Points
    middle: Floats
    #: The standard deviation along each axis, and where it ends.
    spread: float
    least: float
    batch: Batch
    rounds: int = 0
    #: Whether a line from the start has shown bumps. None until it has been evaluated.
    rough: bool | None = None
    #: The latest middle that has been evaluated.
    found: Points | None = None

    @classmethod
    def around(cls, start: Points, spread: float, run: Run) -> "Cloud":
        return cls(start, start.X[0], spread, spread / NARROWING, Batch.of(0, run))

    @staticmethod
    def takes(run: Run) -> bool:
        """The trend needs a few rounds."""
        return 4 * run.n_var <= MOST_POINTS and run.budget - run.spent > 4 * run.n_var

    @property
    def finished(self) -> bool:
        return self.spread < self.least or self.rounds >= MOST_ROUNDS

    def step(self, run: Run, rng: Generator) -> tuple["Cloud", Floats | None]:
        """The next round, which begins with its middle. The last round is its middle alone."""
        if self.batch.awaited(run):
            return self, self._pairs(1, run, rng)[0]
        if self.rough is None:
            return self._testing(run, rng)
        arrived = self.batch.successes(run)
        middle = arrived[arrived.id == self.batch.first_id]
        cloud = self._replace(found=middle) if len(middle) else self
        if self.finished:
            return cloud, None
        if self.rounds:
            cloud = cloud._followed(arrived[-min(ROUNDS_KEPT * _round_size(run), MOST_POINTS) :], run)
        cloud = cloud._replace(rounds=self.rounds + 1)
        X = run.snap(np.vstack([cloud.middle, cloud._pairs(_round_size(run) // 2, run, rng)]))
        X = X[:1] if cloud.finished else X
        X = X[run.fresh(X)]
        return cloud._replace(batch=self.batch.then(len(X), run)), X if len(X) else None

    def _testing(self, run: Run, rng: Generator) -> tuple["Cloud", Floats | None]:
        """A cloud is wasted on smooth outputs."""
        if not self.batch.size:
            held = run.unordered if run.levels.all() else run.levels > 0  # rounding would pass for bumps
            end = np.where(held, self.middle, rng.random(run.n_var))
            X = self.middle + TEST_LINE[:, None] * (end - self.middle)
            X = X[run.fresh(X)]
            return self._replace(batch=Batch.of(len(X), run)), X if len(X) else None
        line = self.start + self.batch.landed(run)
        Y = measured(line[line.id.argsort()], run)
        if not (bumps(Y) > ROUGH * np.ptp(Y, axis=0))[in_play(Y)].any():
            return self._replace(rough=False), None
        return self._replace(rough=True, batch=Batch.of(0, run)).step(run, rng)

    def _spreads(self, run: Run) -> Floats:
        """For each axis. Integers keep enough to change, and choices stay as they are."""
        return np.asarray(np.maximum(self.spread, cell_widths(run) / 3) * ~run.unordered)

    def _pairs(self, count: int, run: Run, rng: Generator) -> Floats:
        """Designs opposite each other, so that their difference shows the slope alone."""
        steps = rng.normal(size=(count, run.n_var)) * self._spreads(run)
        return np.asarray(self.middle + np.vstack([steps, -steps]))

    def _followed(self, points: Points, run: Run) -> "Cloud":
        steps = points.X - self.middle
        if len(points) < 3 or not steps.any():
            return self._replace(spread=BLIND_SHRINK * self.spread)
        trend, missed = fit_trend(steps, measured(points, run))
        if missed[0] > BLIND and self.rounds > 1:
            return self._replace(spread=BLIND_SHRINK * self.spread)
        # A limit with no trend is left to the local search that follows.
        rows = np.flatnonzero(np.append(True, missed[1:] < HEEDED))
        reach = REACH * self._spreads(run)
        low, high = np.array([-self.middle, 1 - self.middle]).clip(-reach, reach)
        step = solve_quadratics(trend.pick(rows, np.ones(len(rows))), low, high).x
        stride = float(np.sqrt(np.mean(step**2)))
        spread = min(SHRINK * self.spread + 0.4 * stride, 1.1 * self.spread, WIDEST)
        return self._replace(middle=self.middle + step, spread=spread)


def _round_size(run: Run) -> int:
    return 2 * max(run.n_var, 4)
