"""The local search for many variables: laps of one stencil along the axes and a few steps on its models.

It starts wide, where a stencil sees the bowl and not its ripples, and stays so while the models prove right.
It narrows by stages while the bowl changes shape, then at once to the finest width that the noise allows.
The first stencil probes both sides of every axis. Later ones probe one side, and the other only if a few
checked axes show that the curvature has changed.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.quadratics import Quadratics

from .curvature import Curvature
from .evidence import Batch, next_id
from .relay import covered, filled, serving
from .stencil import (
    Stencil,
    finest_width,
    measured,
    offsets_of,
    over_a_cliff,
    probe_counts,
    single_moves,
    stencil_side,
)
from .stepping import Stepping
from .texture import NOISE_LINE, inward_line

Phase = Literal["rest", "listen", "probe", "complete"]

FIRST_WIDTH = 0.25
CHECKED_AXES = 3
#: A lap that moves less than this ends the search.
SETTLED = 3e-6
#: Evaluations that the last stencil of a run leaves for its steps.
RESERVE = 5
NO_BATCH = Batch()


class Descent(NamedTuple):
    centre: Points
    #: The stencil's width while it is wide, and 0 from then on.
    wide: float = 0.0
    #: The finest width, or 0 until it has been measured.
    fine: float = 0.0
    curvature: Curvature | None = None
    #: Take the first step for better or worse, to leave a local optimum.
    leap: bool = False
    phase: Phase = "rest"
    #: The probes of this lap. At rest it is set only if idle workers have begun on the next stencil.
    batch: Batch = NO_BATCH
    stepping: Stepping | None = None
    #: The other steps of the last lap whose probes can serve this one.
    bases: Points | None = None
    radius: float = 0.0
    #: The shares of the objective and the limits in the Lagrangian.
    shares: Floats | None = None
    severity: float = 1.0
    #: The greatest gain and stride of a lap since the stencil narrowed.
    peak: tuple[float, float] = (0.0, 0.0)
    #: The laps in a row with little progress, and with none.
    crawls: int = 0
    misses: int = 0
    #: Whether the last lap's models needed many corrections.
    struggles: bool = False
    #: Whether they proved right, so that a first step is likely to be near the last.
    trusted: bool = False

    @classmethod
    def first(cls, centre: Points, run: Run) -> "Descent":
        """A wide stencil needs both its sides, so a budget too small for them starts fine."""
        return cls(centre, FIRST_WIDTH if run.budget - run.spent >= 2 * run.n_var + RESERVE else 0.0)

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
                return self, self._while_stepping(self.stepping, run, rng)
            return self._stepped(self.stepping, run)
        if self.phase == "rest":
            if self.wide or self.fine:
                return self._probe(run, rng)
            X = inward_line(self.centre.X[0], NOISE_LINE[:5], run.levels == 0, rng.uniform(0.5, 1, run.n_var))
            return self._replace(batch=Batch.of(0, run))._asking("listen", X[run.fresh(X)], run, rng)
        if self.phase == "probe" and len(X := self._second_sides(run, rng)):
            return self._asking("complete", X, run, rng)
        if self.batch.awaited(run):
            return self, self._while_probing(run, rng)
        if self.phase == "listen":
            line = self.centre + self.batch.successes(run)
            fine = finest_width(line.X, measured(line, run), run)
            return self._replace(fine=fine, batch=NO_BATCH)._probe(run, rng)
        return self._read(run)

    def _asking(self, phase: Phase, X: Floats, run: Run, rng: Generator) -> tuple["Descent", Floats | None]:
        asking = self._replace(phase=phase, batch=self.batch.then(len(X), run))
        return (asking, X) if len(X) else asking.step(run, rng)

    def _placed(self, run: Run) -> Floats:
        """The points of this lap, arrived or not."""
        return np.vstack([self.batch.successes(run).X, run.pending.X])

    def _shares(self, Y: Floats) -> Floats:
        return np.eye(1, Y.shape[1])[0] if self.shares is None else self.shares

    def _probe(self, run: Run, rng: Generator) -> tuple["Descent", Floats | None]:
        state = self if self.batch != NO_BATCH else self._replace(batch=Batch.of(0, run), bases=None)
        x, width, left = self.centre.X[0], self.wide or self.fine, run.budget - run.spent
        placed = state._placed(run)
        axes = rng.permutation(np.flatnonzero(~run.unordered & (offsets_of(placed, x) == 0)))
        if state.bases is not None:
            served = covered(placed, state.bases.X)[axes]
            axes = axes[np.argsort(served, kind="stable")][: max(np.count_nonzero(~served), CHECKED_AXES)]
        axes = axes[: max(left - RESERVE, left // 2)]
        first = stencil_side(x, axes, width, np.zeros(len(x)), run, rng)
        both = single_moves(first, x)[1]
        if left < 2 * len(axes) + RESERVE:
            both = both[:0]
        elif self.curvature is not None and not self.leap:
            both = both[:CHECKED_AXES]
        second = stencil_side(x, both, width, offsets_of(first, x), run, rng)
        return state._asking("probe", np.vstack([second, first]), run, rng)

    def _while_probing(self, run: Run, rng: Generator) -> Floats:
        """For a worker that would otherwise wait: a probe's other side, or else any point nearby."""
        x, placed = self.centre.X[0], self._placed(run)
        axis = rng.permutation(np.flatnonzero(probe_counts(placed, x) == 1))[:1]
        probe = stencil_side(x, axis, self.wide or self.fine, offsets_of(placed, x), run, rng)
        return probe if len(probe) else x + max(self.radius, self.wide, 1e-3) * rng.normal(size=len(x)) / 3

    def _while_stepping(self, stepping: Stepping, run: Run, rng: Generator) -> Floats:
        """For a worker that would otherwise wait: a probe for the next lap, or else another length of the step."""
        if stepping.trials == 1 and not self.trusted:
            return stepping.along(rng)
        x = self.centre.X[0] + stepping.step
        bases = np.vstack([x, self._bases(stepping, stepping.step, run).X])
        axis = rng.permutation(np.flatnonzero(~run.unordered & ~covered(self._placed(run), bases)))[:1]
        probe = stencil_side(x, axis, self.wide or self.fine, 0 * x, run, rng)
        return probe if len(probe) and not self.leap else stepping.along(rng)

    def _bases(self, stepping: Stepping, step: Floats, run: Run) -> Points:
        """The steps tried so far whose probes can serve at `step`."""
        tried = stepping.tried(run)
        return tried[serving(tried.X - self.centre.X, step)]

    def _arrived(self, run: Run) -> tuple[Stencil, Floats, Floats]:
        """The stencil so far, the outputs from the centre on, and for each axis the offset of a failed probe."""
        x, points = self.centre.X[0], self.centre + self.batch.successes(run)
        Y = measured(points, run)
        fell = over_a_cliff(Y[:, 0] - Y[0, 0]) & bool(self.wide)
        failed = offsets_of(np.vstack([self.batch.failures(run).X, points.X[fell]]), x)
        return Stencil.of(points.X[~fell], Y[~fell] - Y[0], x), Y, failed

    def _second_sides(self, run: Run, rng: Generator) -> Floats:
        """Probes opposite those that failed, and on every axis if the curvature has changed."""
        x, known, (stencil, Y, failed) = self.centre.X[0], self.curvature, self._arrived(run)
        placed, awaited = self._placed(run), self.batch.awaited(run)
        # Idle workers need not wait for the whole stencil, only for its checked axes.
        checked = not awaited or stencil.paired.sum() >= CHECKED_AXES
        wanted = (failed != 0) & (stencil.offsets[0] == 0)
        if checked and known is not None and known.outdated(stencil, self._shares(Y), self.radius or 0.5):
            wanted |= (failed == 0) & (probe_counts(placed, x) < 2) & ~run.unordered
        elif awaited:
            return placed[:0]
        axes = np.flatnonzero(wanted & (wanted.sum() + RESERVE <= run.budget - run.spent))
        taken, width = np.where(failed, failed, offsets_of(placed, x)), self.wide or self.fine
        first = stencil_side(x, axes[taken[axes] == 0], width, taken, run, rng)
        return np.vstack([first, stencil_side(x, axes, width, taken + offsets_of(first, x), run, rng)])

    def _read(self, run: Run) -> tuple["Descent", Floats | None]:
        """Turn the stencil into models, and begin to step on them."""
        x, width, known = self.centre.X[0], self.wide or self.fine, self.curvature
        stencil, Y, failed = self._arrived(run)
        if known is not None and self.bases is not None:
            stencil = filled(stencil, x, self.bases, self.batch.successes(run), known, run)
        if known is None:
            known = Curvature.first(stencil, x, width)
        else:
            known = known.updated(stencil, x, width, learn=not self.leap)
        # A step goes at most halfway to a probe that failed, and not at all along an axis with no probe.
        room = np.array([np.where(failed < 0, failed / 2, -x), np.where(failed > 0, failed / 2, 1 - x)])
        stepping = self._stepping(known.model(Y[0]), room * (stencil.offsets[0] != 0), Y, run)
        return self._replace(curvature=known)._stepped(stepping, run)

    def _stepping(self, model: Quadratics, room: Floats, Y: Floats, run: Run) -> Stepping:
        shares = self._shares(Y)
        newton = np.median(abs(model.gradient[0]) / (abs(model.diagonal[0]) + 1e-100))
        radius = self.radius or float(np.clip(2 * newton, min(3 * (self.wide or self.fine), 0.5), 0.5))
        reach = model.reach(radius)
        watched = (Y > 0).any(axis=0) | (shares * reach > 1e-3 * reach[0])
        watched[1 + run.n_con - 2 * run.n_eq :] = True  # equalities and rules
        return Stepping(
            centre=self.centre,
            model=model,
            radius=radius,
            room=room,
            watched=watched[1:],
            weights=shares[1:],
            severity=self.severity,
            batch=Batch.of(0, run),
            first_id=next_id(run),
            step=np.zeros(run.n_var),
        )

    def _stepped(self, stepping: Stepping, run: Run) -> tuple["Descent", Floats | None]:
        if self.leap and len(landed := stepping.batch.landed(run)):
            return self._replace(centre=landed), None
        stepping, X = stepping.advance(run)
        if X is not None:
            return self._replace(stepping=stepping), X

        best, gain, skill = stepping.outcome(run)
        stride = float(abs(best.X - self.centre.X).max())
        rested = self._replace(
            centre=best,
            phase="rest",
            batch=stepping.batch if len(run.pending) else NO_BATCH,
            stepping=None,
            bases=self._bases(stepping, (best.X - self.centre.X)[0], run) if len(run.pending) else None,
            leap=False,
            trusted=skill == 1,
            struggles=stepping.trials > 3 and not self.wide,
            radius=max(2 * stride, min(stepping.radius, 10 * stride)) or stepping.radius,
            shares=np.append(1, stepping.weights),
        )
        return self._resized(rested, stride, skill) if self.wide else self._judged(rested, stride, gain), None

    def _resized(self, rested: "Descent", stride: float, skill: float) -> "Descent":
        """After a wide lap: stay wide, narrow by a stage, or narrow all the way."""
        assert self.curvature is not None and rested.shares is not None
        narrow = rested._replace(wide=0.0, radius=0.0, batch=NO_BATCH)
        bowl = self.curvature.is_bowl(rested.shares)
        if self.shares is None:
            # Models with no skill at all have stepped at random, and often onto the bounds.
            return rested if bowl or skill > 0.2 else narrow._replace(centre=self.centre)
        if bowl and stride and self.wide > 0.02 and not self.curvature.steady(rested.shares):
            return rested._replace(wide=self.wide / 3, batch=NO_BATCH)
        return rested if skill == 1 and stride > self.wide / 100 else narrow

    def _judged(self, rested: "Descent", stride: float, gain: float) -> "Descent":
        """After a fine lap: is the search slowing, or over?"""
        stuck = rested.centre.violation[0] > 0.7 * self.centre.violation[0] > 0
        settled = 0 < stride < SETTLED and (rested.centre.feasible[0] or stuck)
        fading = gain < 0.01 * self.peak[0] and stride < 0.15 * self.peak[1]
        crawling = fading or (stuck and self.severity > 10)
        return rested._replace(
            severity=min(self.severity * 5, 1e6) if stuck else max(self.severity / 2, 1),
            peak=(max(self.peak[0], gain), max(self.peak[1], stride)),
            crawls=self.crawls + 1 if crawling else 0,
            misses=2 if settled else self.misses + 1 if stride < SETTLED / 100 else 0,
        )
