"""The local search for kinks, as where an output is the worst of many stresses: a proximal bundle method.

A lap measures the slopes at the latest step, which gives each output one more plane, and takes a new step. The
steps can run along a crease that no smooth model sees.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points

from .evidence import Batch, aims
from .planes import Planes
from .stencil import Stencil, in_play, measured, stencil_side
from .texture import kinked

Phase = Literal["new", "test", "rest", "probe", "step"]

#: The places on a short line through the centre whose second differences reveal a kink.
TEST_STEPS = 3e-3 * np.array([-3, -2, -1, 1, 2, 3])
FIRST_RADIUS, SLOW, SETTLED = 0.3, 1e-3, 1e-5
#: A step becomes the centre if it brings this share of the gain that it promised.
SERIOUS = 0.05
#: A step aims inside each limit by this share of the amount by which the centre fell short of its promise.
MARGIN = 0.3
MOST_VARIABLES = 100


class Bundle(NamedTuple):
    centre: Points
    #: The design whose slopes are measured next, and the width of its stencil.
    site: Points
    width: float
    planes: Planes
    batch: Batch
    phase: Phase = "new"
    radius: float = FIRST_RADIUS
    #: The price of breaking each limit.
    prices: Floats | float = 0.0
    #: The outputs that the planes promised for the latest step, and by how much the centre exceeded its own.
    promise: Floats | float = 0.0
    shortfall: Floats | float = 0.0
    #: The laps in a row without a new centre.
    misses: int = 0
    finished: bool = False

    @classmethod
    def at(cls, start: Points, fine: float, run: Run) -> "Bundle":
        """`fine` is the finest width for two-sided probes, or 0. One-sided probes must be closer."""
        planes = Planes.none(run.n_var, measured(start, run).shape[1])
        return cls(start, start, max(fine**1.5, 1e-6), planes, Batch.of(0, run))

    @staticmethod
    def takes(run: Run) -> bool:
        return (run.levels == 0).any() and run.n_var <= min(MOST_VARIABLES, (run.budget - run.spent) / 6)

    @property
    def slow(self) -> bool:
        return self.finished or self.radius < SLOW

    @property
    def struggles(self) -> bool:
        return self.misses > 0

    def step(self, run: Run, rng: Generator) -> tuple["Bundle", Floats | None]:
        """The next points, or None at the end of a lap. If a first test shows no kink, it finishes at once."""
        x, site, real = self.centre.X[0], self.site.X[0], run.levels == 0
        if self.batch.awaited(run):
            return self, x + self.radius * rng.normal(size=len(x)) * real / 3
        landed = self.batch.landed(run)
        match self.phase:
            case "new":
                direction = rng.uniform(-1, 1, len(x)) * real * (abs(x - 0.5) < 0.5 - TEST_STEPS[-1])
                return self._asking("test", x + TEST_STEPS[:, None] * direction, run)
            case "test" if len(landed) == len(TEST_STEPS):
                Y = np.insert(
                    measured(landed[landed.id.argsort()], run), 3, measured(self.centre, run), axis=0
                )
                return self._replace(phase="rest", finished=not kinked(Y)[in_play(Y)].any()), None
            case "rest":
                X = stencil_side(site, np.flatnonzero(real), self.width, 0 * x, run, rng)
                return self._asking("probe", X, run)
            case "probe":
                y = measured(self.site, run)[0]
                slopes = Stencil.of(landed.X, measured(landed, run) - y, site).slopes[0]
                return self._replace(planes=self.planes.added(site, y, slopes))._stepping(run)
            case "step" if len(landed):
                return self._judged(landed[[int(landed.id.argmin())]], run), None
            case "step" if self.radius > SLOW:  # it failed
                return self._replace(radius=self.radius / 3)._stepping(run)
        return self._replace(finished=True), None

    def _asking(self, phase: Phase, X: Floats, run: Run) -> tuple["Bundle", Floats | None]:
        X = X[run.fresh(X)]
        if not len(X):
            return self._replace(finished=True), None
        return self._replace(phase=phase, batch=Batch.of(len(X), run)), X

    def _stepping(self, run: Run) -> tuple["Bundle", Floats | None]:
        x, steepness = self.centre.X[0], self.planes.steepness()
        planes = self.planes.through(x, measured(self.centre, run)[0])
        margins = aims(np.maximum(1e-4 * self.radius * steepness, MARGIN * self.shortfall), run)[1:]
        room = np.array([-x, 1 - x]) * (run.levels == 0)
        step, multipliers = planes.best_step(margins, self.radius, room)
        if abs(step).max() < SETTLED and self.centre.feasible[0]:
            return self._replace(finished=True), None
        # An exact penalty must exceed the multipliers.
        prices = np.maximum(2 * multipliers + 0.3 * steepness[0] / steepness[1:], self.prices / 2)
        stepped = self._replace(prices=prices, promise=planes.predict(x + step))
        X = x + step * 0.7 ** np.arange(8)[:, None]
        X = X[run.fresh(X)][:1]
        if len(X) and not self.centre.feasible[0]:
            # The steps approach a curved limit from outside, so a second one only seeks the inside.
            limits = np.arange(len(steepness)) > 0
            level = Planes(planes.X, planes.Y * limits, planes.slopes * limits[:, None])
            inside = aims(np.maximum(2 * np.append(0, margins), planes.Y.max(axis=0)), run)[1:]
            X = np.vstack([X, x + level.best_step(inside, self.radius, room).x])
        return stepped._asking("step", X, run)

    def _judged(self, landed: Points, run: Run) -> "Bundle":
        Y = np.vstack([measured(self.centre + landed, run), self.promise])
        start, reached, hoped = Y[:, 0] - Y[0, 0] + (Y[:, 1:].clip(0) * self.prices).sum(axis=1)
        rested = self._replace(phase="rest", site=landed)
        if start - reached > SERIOUS * max(start - hoped, 0):
            radius = min(2 * self.radius, 1) if start - reached > 0.3 * (start - hoped) else self.radius
            return rested._replace(centre=landed, shortfall=Y[1] - Y[2], misses=0, radius=radius)
        radius = 0.95 * self.radius if reached - start > start - hoped else self.radius
        # As many creases as there are variables can meet at the centre, and a miss finds one of them.
        return rested._replace(misses=self.misses + 1, radius=radius, finished=self.misses > run.n_var + 5)
