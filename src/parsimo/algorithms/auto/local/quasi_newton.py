"""The local search for many variables: each iteration is one stencil of finite differences and a few steps.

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

from ..strategy import Context
from .curvature import Curvature
from .line_steps import Steps
from .normalizer import Normalizer, View, band_widths, confirmed, straightening
from .probes import NOISE_LINE, finest_width, over_a_cliff, stencil_side
from .stencil import Stencil, offsets_of, single_moves

FIRST_WIDTH = 0.25
CHECKED_AXES = 3
#: An iteration that gains less than this share of the best one counts as a shorter stride, down to this share of it.
FADING, LEAST_FADING = 0.01, 0.1
#: An iteration that moves less than this ends the search.
SETTLED = 3e-6
#: Evaluations that the last stencil of a run leaves for its steps.
RESERVE = 5
#: One stencil probes at most this many axes, and holds at most this many numbers.
MOST_AXES, MOST_NUMBERS = 1_000, 4_000_000


class QuasiNewton(NamedTuple):
    centre: int = -1
    #: The stencil's width while it is wide, and 0 from then on.
    wide: float = FIRST_WIDTH
    #: The finest width, or 0 until it has been measured.
    fine: float = 0.0
    normalizer: Normalizer = Normalizer()
    curvature: Curvature | None = None
    #: Take the first step for better or worse, to leave a local optimum for the bottom of the bowl around it.
    leap: bool = False
    phase: Literal["rest", "noise", "probe", "complete", "step"] = "rest"
    #: This iteration's probes and steps that have succeeded, and how many designs had failed before it.
    probes: tuple[int, ...] = ()
    tried: tuple[int, ...] = ()
    failures: int = 0
    steps: Steps | None = None
    radius: float = 0.0
    #: The shares of the objective and the limits in the Lagrangian.
    shares: Floats | None = None
    severity: float = 1.0
    misses: int = 0
    #: The greatest gain of an iteration since the stencil narrowed.
    peak: float = 0.0
    stride: float = FIRST_WIDTH

    @property
    def is_measuring(self) -> bool:
        return self.phase != "rest"

    def moved(self, centre: Points, run: Run) -> "QuasiNewton":
        if self.centre < 0:
            # A wide stencil is for a first look. It needs both its sides.
            is_first = run.spent < run.n_var and run.budget - run.spent >= 2 * run.n_var + RESERVE
            return self._replace(centre=int(centre.id[0]), wide=self.wide * is_first)
        stride = float(abs(centre.X - run.take(np.array([self.centre])).X).max())
        learnt = self._replace(centre=int(centre.id[0]), phase="rest", steps=None, misses=0, peak=0.0)
        return learnt._replace(
            stride=max(stride / 3, self.stride, SETTLED), radius=max(self.radius, stride / 3)
        )

    def told(self, points: Points) -> "QuasiNewton":
        ids = tuple(points.id.tolist())
        return (
            self._replace(tried=self.tried + ids) if self.steps else self._replace(probes=self.probes + ids)
        )

    def step(self, n: int, context: Context, rng: Generator) -> tuple["QuasiNewton", Floats]:
        state, V = self, np.empty((0, context.run.n_var))
        for _ in range(0 if context.awaited else 8):
            state, V = state._advanced(View(context.run, state.normalizer), context, n > 1, rng)
            if len(V) or (state.phase == "rest" and state.centre != self.centre) or not state.stride:
                break
        view = View(context.run, state.normalizer)
        if state.steps and (spare := min(n - len(V), 6 - context.awaited)) > 0:  # other lengths of the step
            lengths = np.exp(rng.uniform(-2, 1.2, (spare, 1)))
            V = np.vstack([V, view.usable(state.steps.centre + state.steps.step * lengths)])
        return state, view.designs(V)

    def _advanced(
        self, view: View, context: Context, hurry: bool, rng: Generator
    ) -> tuple["QuasiNewton", Floats]:
        """The next phase, and its designs if it has any."""
        run, x = view.run, view.read((self.centre,))[0][0]
        none = np.empty((0, run.n_var))
        if self.phase == "rest":
            state = self._replace(probes=(), tried=(), failures=len(run.failed))
            if self.wide or self.fine:
                return state._replace(phase="probe"), self._first_sides(x, view, rng)
            slant = rng.uniform(0.5, 1, len(x)) * np.where(x > 0.5, -1, 1) * (run.levels == 0)
            return state._replace(phase="noise"), view.usable(x + NOISE_LINE[:, None] * slant)
        if self.phase == "noise":
            return self._replace(phase="rest", fine=finest_width((self.centre, *self.probes), view)), none
        if self.phase == "probe":
            return self._replace(phase="complete"), self._second_sides(x, view, context, rng)
        stencil, is_first = (
            (self.centre, *self.probes),
            self.shares is None and self.wide and not any(self.normalizer),
        )
        if is_first and not self.leap and (self.steps is None or self.steps.trials == 1):
            normalizer = straightening(stencil, run)
            if not normalizer.log:
                normalizer = confirmed(normalizer, stencil, self.tried, run)
            if any(normalizer):
                return self._replace(normalizer=normalizer, curvature=None, steps=None), none
        if self.steps is None:
            return self._modelled(x, view, context), none

        if self.leap and self.tried:
            return QuasiNewton(
                self.tried[0], 0.0, self.fine, shares=np.append(1, self.steps.weights), stride=1e-3
            ), none
        X, Y = view.read((self.centre, *self.tried))
        steps, goes_on = self.steps.advance(X - x, Y, view, hurry or len(run.pending) > 0)
        if goes_on:
            return self._replace(steps=steps), x + steps.step[None]
        return self._rested(steps, X, Y), none

    def _first_sides(self, x: Floats, view: View, rng: Generator) -> Floats:
        run, width, left = view.run, self.wide or self.fine, view.run.budget - view.run.spent
        axes = rng.permutation(np.flatnonzero(~run.unordered))
        axes = axes[: min(max(left - RESERVE, left // 2), _block(run))]
        first = stencil_side(x, axes, width, np.zeros(len(x)), view, rng)
        both = single_moves(first, x)[1]
        if left < 2 * len(axes) + RESERVE:
            both = both[:0]
        elif self.curvature is not None and run.n_var <= _block(run):
            both = both[:CHECKED_AXES]
        return np.vstack([stencil_side(x, both, width, offsets_of(first, x), view, rng), first])

    def _arrived(self, x: Floats, view: View, context: Context) -> tuple[Stencil, Floats, Floats]:
        """The stencil so far, the outputs from the centre on, and for each axis the offset of a failed probe."""
        X, Y = view.read((self.centre, *self.probes))
        fell = over_a_cliff(Y[:, 0] - Y[0, 0]) & bool(self.wide)
        failed = view.placed(context.own(view.run.failed[self.failures :]).X)
        return Stencil.of(X[~fell], Y[~fell] - Y[0], x), Y, offsets_of(np.vstack([failed, X[fell]]), x)

    def _lagrangian(self, Y: Floats) -> Floats:
        return np.eye(1, Y.shape[1])[0] if self.shares is None else self.shares

    def _second_sides(self, x: Floats, view: View, context: Context, rng: Generator) -> Floats:
        """Probes opposite those that failed, and on every axis if the curvature has changed."""
        stencil, Y, failed = self._arrived(x, view, context)
        wanted = (failed != 0) & (stencil.offsets[0] == 0)
        if (
            self.curvature
            and not self.normalizer.log
            and self.curvature.outdated(stencil, self._lagrangian(Y), self.radius or 0.5)
        ):
            wanted |= (failed == 0) & (stencil.offsets[0] != 0) & ~stencil.paired
        axes = np.flatnonzero(wanted & (wanted.sum() + RESERVE <= context.left))
        taken = np.where(failed, failed, stencil.offsets[0])
        return stencil_side(x, axes, self.wide or self.fine, taken, view, rng)

    def _modelled(self, x: Floats, view: View, context: Context) -> "QuasiNewton":
        """Turn the stencil into models, ready for steps."""
        run, width, (stencil, Y, failed) = view.run, self.wide or self.fine, self._arrived(x, view, context)
        if self.curvature is None:
            curvature = Curvature.first(stencil, x, width)
        else:
            curvature = self.curvature.updated(
                stencil, x, width, learn=run.n_var <= _block(run), exponential=self.normalizer.log
            )
        model, shares = curvature.model(Y[0]), self._lagrangian(Y)
        probed = stencil.offsets[0] != 0
        newton = np.median(
            (abs(model.gradient[0]) / (abs(model.diagonal[0]) + 1e-100))[probed | ~probed.any()]
        )
        radius = self.radius or float(np.clip(2 * newton, min(3 * width, 0.5), 0.5))
        reach = model.reach(radius)
        watched = (
            (Y > 0).any(axis=0) | (shares * reach > 1e-3 * reach[0]) | (band_widths(len(reach), run) > 0)
        )
        watched[1 + np.count_nonzero(run.owners) :] = True  # the rules
        # A step goes at most halfway to a probe that failed, and not at all along an axis with no probe.
        room = (
            np.array([np.where(failed < 0, failed / 2, -x), np.where(failed > 0, failed / 2, 1 - x)]) * probed
        )
        steps = Steps(x, model, radius, room, watched[1:], shares[1:], self.severity, 0 * x)
        return self._replace(phase="step", curvature=curvature, steps=steps)

    def _rested(self, steps: Steps, X: Floats, Y: Floats) -> "QuasiNewton":
        best, gain, skill = steps.outcome(Y)
        stride = float(abs(X[best] - X[0]).max())
        rested = self._replace(
            centre=(self.centre, *self.tried)[best],
            phase="rest",
            steps=None,
            radius=max(2 * stride, min(steps.radius, 10 * stride)) or steps.radius,
            shares=np.append(1, steps.weights),
        )
        if self.wide:
            return self._resized(rested, stride, skill)
        before, after = Y[[0, best], 1:].clip(0).sum(axis=1)
        stuck = after > 0.7 * before > 0
        fading = min(gain / (FADING * self.peak + 1e-300), 1) if self.peak and not before else 1
        settled = 0 < stride < SETTLED and (not after or stuck)
        misses = self.misses + 1 if stride < SETTLED / 100 else 0
        return rested._replace(
            severity=min(self.severity * 5, 1e6) if stuck else max(self.severity / 2, 1),
            misses=misses,
            peak=max(self.peak, gain),
            stride=0.0 if settled or misses > 1 else max(stride * max(fading, LEAST_FADING), self.stride / 4),
        )

    def _resized(self, rested: "QuasiNewton", stride: float, skill: float) -> "QuasiNewton":
        """After a wide iteration: stay wide, narrow by a stage, or narrow all the way."""
        assert self.curvature is not None and rested.shares is not None
        narrow, bowl = rested._replace(wide=0.0, radius=0.0), self.curvature.is_bowl(rested.shares)
        if self.normalizer.log:  # outputs that are nearly powers of the inputs have no ripples
            return narrow._replace(radius=rested.radius)
        if self.shares is None:
            # Models with no skill at all have stepped at random, and often onto the bounds.
            return rested if bowl or skill > 0.2 else narrow._replace(centre=self.centre)
        if bowl and stride and self.wide > 0.02 and not self.curvature.steady(rested.shares):
            return rested._replace(wide=self.wide / 3)
        return rested if skill == 1 and stride > self.wide / 100 else narrow


def _block(run: Run) -> int:
    return min(MOST_AXES, MOST_NUMBERS // run.n_var)
