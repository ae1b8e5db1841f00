"""The local search for many variables: laps of one stencil along the axes and a few steps on its models.

It starts wide, where a stencil sees the bowl and not its ripples, and stays so while the models prove right.
Then it narrows at once to the finest width that the noise allows. The first stencil probes both sides of every
axis; later ones probe one side, and the other only if a few checked axes show that the curvature has changed.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points

from .curvature import Curvature
from .evidence import Batch
from .knobs import K
from .noise import finest_width, noise_line
from .stencil import Stencil, measured, offsets_of, single_moves, stencil_side
from .stepping import Stepping

CHECKED_AXES = 3
#: Evaluations that the last stencil of a run leaves for its steps.
RESERVE = 5


class Descent(NamedTuple):
    centre: Points
    #: The stencil's width while it is wide, and 0 from then on.
    wide: float = 0.0
    #: The finest width, or 0 until it has been measured.
    fine: float = 0.0
    curvature: Curvature | None = None
    #: Take the first step for better or worse, to leave a local optimum.
    leap: bool = False
    phase: Literal["rest", "listen", "probe", "complete", "step"] = "rest"
    batch: Batch = Batch()
    stepping: Stepping | None = None
    radius: float = 0.0
    #: The shares of the objective and the limits in the Lagrangian.
    shares: Floats | None = None
    severity: float = 1.0
    #: The greatest gain of a lap since the stencil narrowed; the laps in a row with little, and with none.
    peak: float = 0.0
    crawls: int = 0
    misses: int = 0

    @property
    def finished(self) -> bool:
        return self.misses >= 2

    @property
    def slow(self) -> bool:
        return self.crawls >= 2

    def step(self, run: Run, rng: Generator) -> tuple["Descent", Floats | None]:
        """The next points, or None at the end of a lap."""
        if self.stepping is not None:
            if self.stepping.batch.awaited(run):
                return self, self.stepping.along(rng)
            return self._stepped(self.stepping, run)
        if self.batch.awaited(run):
            return self, self._meanwhile(run, rng)
        if self.phase == "rest" and not self.wide and not self.fine:
            return self._asking("listen", noise_line(self.centre.X[0], run, rng), run, rng)
        if self.phase == "listen":
            line = self.centre + self.batch.successes(run)
            return self._replace(fine=finest_width(line.X, measured(line, run), run))._probe(run, rng)
        return self._probe(run, rng) if self.phase == "rest" else self._read(run, rng)

    def _asking(
        self, phase: Literal["listen", "probe", "complete"], X: Floats, run: Run, rng: Generator
    ) -> tuple["Descent", Floats | None]:
        batch = self.batch.then(len(X), run) if phase == "complete" else Batch.of(len(X), run)
        asking = self._replace(phase=phase, batch=batch)
        return (asking, X) if len(X) else asking.step(run, rng)

    def _probe(self, run: Run, rng: Generator) -> tuple["Descent", Floats | None]:
        x, width, left = self.centre.X[0], self.wide or self.fine, run.budget - run.spent
        axes = rng.permutation(np.flatnonzero(~run.unordered))[: max(left - RESERVE, left // 2)]
        first = stencil_side(x, axes, width, np.zeros(len(x)), run, rng)
        both = single_moves(first, x)[1]
        if left < 2 * len(axes) + RESERVE:
            both = both[:0]
        elif self.curvature is not None and not self.leap:
            both = both[:CHECKED_AXES]
        second = stencil_side(x, both, width, offsets_of(first, x), run, rng)
        return self._asking("probe", np.vstack([second, first]), run, rng)

    def _meanwhile(self, run: Run, rng: Generator) -> Floats:
        """For a worker that would otherwise wait: a probe's other side, or else any point nearby."""
        x, width = self.centre.X[0], self.wide or self.fine
        X = np.vstack([self.batch.successes(run).X, run.pending.X])
        lone = np.flatnonzero(np.bincount(single_moves(X, x)[1], minlength=len(x)) == 1)
        probe = stencil_side(x, rng.permutation(lone)[:1], width, offsets_of(X, x), run, rng)
        return probe if len(probe) else x + max(self.radius, width, 1e-3) * rng.normal(size=len(x)) / 3

    def _read(self, run: Run, rng: Generator) -> tuple["Descent", Floats | None]:
        """Turn the stencil into models, unless more of it is needed first."""
        x, width, known = self.centre.X[0], self.wide or self.fine, self.curvature
        points = self.centre + self.batch.successes(run)
        Y, failed = measured(points, run), offsets_of(self.batch.failures(run).X, x)
        stencil = Stencil.of(points.X, Y - Y[0], x)
        shares = np.eye(1, Y.shape[1])[0] if self.shares is None else self.shares
        if self.phase == "probe":
            lone = stencil.offsets[0] != 0
            wanted = ~lone & (failed != 0)
            if known is not None and known.outdated(stencil, shares, self.radius or 0.5):
                wanted |= lone & ~stencil.paired & (failed == 0)
            if wanted.any() and wanted.sum() + RESERVE <= run.budget - run.spent:
                X = stencil_side(x, np.flatnonzero(wanted), width, stencil.offsets[0] + failed, run, rng)
                return self._asking("complete", X, run, rng)

        known = (
            Curvature.first(stencil, x, width)
            if known is None
            else known.updated(stencil, x, width, not self.leap)
        )
        model = known.model(Y[0])
        newton = np.median(abs(model.gradient[0]) / (abs(model.diagonal[0]) + 1e-100))
        radius = self.radius or float(np.clip(K.r_fine * newton, min(3 * width, 0.5), 0.5))
        room = np.array([np.where(failed < 0, failed / 2, -x), np.where(failed > 0, failed / 2, 1 - x)])
        reach = model.reach(radius)
        watched = (Y > 0).any(axis=0) | (shares * reach > 1e-3 * reach[0])
        watched[1 + run.n_con - 2 * run.n_eq :] = True  # equalities and rules
        stepping = Stepping(
            self.centre, model, radius, room * (stencil.offsets[0] != 0), watched[1:], shares[1:], self.severity,
            Batch.of(0, run), np.zeros(len(x)),
        )  # fmt: skip
        return self._replace(curvature=known, phase="step")._stepped(stepping, run)

    def _stepped(self, stepping: Stepping, run: Run) -> tuple["Descent", Floats | None]:
        arrived = stepping.batch.successes(run)
        landed = arrived[stepping.batch.holds(arrived)]
        if self.leap and len(landed):
            return Descent(landed, fine=self.fine), None
        stepping, X = stepping.advance(run)
        if X is not None:
            return self._replace(stepping=stepping), X

        best, gain, skill = stepping.outcome(run)
        stride = abs(best.X - self.centre.X).max()
        stuck = best.violation[0] > 0.7 * self.centre.violation[0] > 0
        rested = self._replace(
            centre=best,
            phase="rest",
            stepping=None,
            leap=False,
            radius=max(2 * stride, min(stepping.radius, 10 * stride)) or stepping.radius,
            shares=np.append(1, stepping.weights),
            severity=min(self.severity * K.severe, 1e6)
            if stuck and not self.wide
            else max(self.severity / 2, 1),
        )
        if self.wide:
            if self.shares is None and skill < K.void:
                # Models with no skill at all have stepped at random, and often onto the bounds.
                return rested._replace(wide=0.0, radius=0.0, centre=self.centre), None
            if (
                gain
                and self.shares is not None
                and not self.curvature.steady(rested.shares)
                and self.wide > 0.02
            ):
                return rested._replace(wide=self.wide / K.narrow), None
            return rested if (
                skill > K.stay and stride > self.wide / 100
            ) or self.shares is None else rested._replace(wide=0.0, radius=0.0), None
        settled = 0 < stride < K.settled and (best.feasible[0] or stuck)
        crawls = (self.crawls + 1) * int(gain < K.slow * self.peak or (stuck and self.severity > 10))
        misses = 2 if settled else (self.misses + 1) * int(stride < K.settled / 100)
        return rested._replace(peak=max(self.peak, gain), crawls=crawls, misses=misses), None
