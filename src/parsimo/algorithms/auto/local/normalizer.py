"""The scales on which finite differences read a problem, so that outputs which span decades look mild."""

from typing import NamedTuple

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.models.warping import HUGE, Warp

from ..inputs import Inputs
from ..relevance import bands
from .curvature import Curvature
from .stencil import Stencil

#: A transform must cut a model's error by this factor, and that error must exceed this share of the change.
CLEARLY, CLOSE, NEGLIGIBLE = 3.0, 0.15, 0.02


class Normalizer(NamedTuple):
    #: Whether wide axes are on a log scale.
    log: bool = False
    #: A transform for each measured column. A width of NaN leaves it as it is.
    warp: Warp | None = None


class View:
    """A run through a `Normalizer`. It measures the objective, the pieces of the limits, then the rules."""

    def __init__(self, run: Run, normalizer: Normalizer) -> None:
        self.run, self._normalizer = run, normalizer
        self._inputs = Inputs(run) if normalizer.log else None

    def read(self, ids: Ints | tuple[int, ...]) -> tuple[Floats, Floats]:
        run, points = self.run, self.run.take(np.array(ids, dtype=np.intp))
        limits = points.G
        if len(run.owners) > 1 + run.n_con:
            limits = run.pieces(points.X, run.outputs(points.id))[:, run.owners > 0]
        Y = np.nan_to_num(np.hstack([points.F, limits, run.rules(points.X)])).clip(-HUGE, HUGE)
        return self.placed(points.X), warped(Y, self._normalizer.warp)

    def placed(self, X: Floats) -> Floats:
        """Points of the unit cube in this view's coordinates."""
        return X if self._inputs is None else self._inputs.rescaled(X, 1)[0]

    def designs(self, V: Floats) -> Floats:
        return V if self._inputs is None else self._inputs.from_log(V)

    def usable(self, V: Floats) -> Floats:
        """The rows that the study would accept, as it would round them."""
        X = self.run.snap(self.designs(V))
        return self.placed(X[self.run.fresh(X)])


def band_widths(n_columns: int, run: Run) -> Floats:
    """For each measured column, the width of its equality's band, or 0."""
    widths = np.append(0, bands(run)[run.owners > 0])
    return np.pad(widths, (0, n_columns - len(widths)))


def warped(Y: Floats, warp: Warp | None) -> Floats:
    """Each transform keeps 0 where it is, so that a limit holds where it did."""
    if warp is None:
        return Y
    return np.where(np.isnan(warp.width), Y, warp.apply(Y) - warp.apply(np.zeros_like(warp.centre)))


def straightening(offsets: Floats, Y: Floats, centre: Floats) -> Warp:
    """For each output, the logarithm under which its two-sided probes lie most nearly on lines.

    `offsets` is (2, axes), Y is (2, axes, outputs), and `centre` holds the outputs between them.
    """
    low, high = np.minimum(Y.min(axis=(0, 1)), centre), np.maximum(Y.max(axis=(0, 1)), centre)
    gaps = np.geomspace(1e-3, 30, 28)[:, None] * (high - low + 1 / HUGE)
    candidates = Warp(np.vstack([low - gaps, high + gaps]), np.vstack([gaps, gaps]) / 100)
    bends = []
    for candidate in map(Warp, *candidates):
        slopes = (candidate.apply(Y) - candidate.apply(centre)) / offsets[..., None]
        bends.append(abs(slopes[0] - slopes[1]).sum(axis=0) / (abs(slopes).sum(axis=(0, 1)) + 1 / HUGE))
    best = np.argmin(bends, axis=0), np.arange(len(centre))
    return Warp(candidates.centre[best], candidates.width[best])


def better_normalizer(stencil: tuple[int, ...], steps: tuple[int, ...], run: Run) -> Normalizer:
    """The scales on which a two-sided stencil, whose centre comes first, would have best foretold its steps."""
    best, least = Normalizer(), np.inf
    for log in (False, True)[: 1 + (1 in Inputs(run).scales)] if steps else ():
        view = View(run, Normalizer(log))
        (X, Y), (tried, outcomes) = view.read(stencil), view.read(steps)
        sides = Stencil.of(X, Y - Y[0], X[0])
        if not sides.paired.any():
            break
        offsets = sides.offsets[:, sides.paired]
        warp = straightening(offsets, Y[0] + sides.slopes[..., sides.paired].mT * offsets[..., None], Y[0])
        errors = []
        for candidate in (None, warp):
            T = warped(Y, candidate)
            model = Curvature.first(Stencil.of(X, T - T[0], X[0]), X[0], 0).model(T[0])
            predicted = model.predict(tried - X[0])
            raw = predicted if candidate is None else warp.invert(predicted + warp.apply(0 * Y[0]))
            errors.append(abs(raw - outcomes).mean(axis=0) / (abs(outcomes - Y[0]).mean(axis=0) + 1 / HUGE))
        bent = (
            (errors[1] < np.minimum(errors[0] / CLEARLY, CLOSE))
            & (errors[0] > NEGLIGIBLE)
            & (band_widths(Y.shape[1], run) == 0)
        )
        error = np.log(np.where(bent, errors[1], errors[0]) + NEGLIGIBLE).mean() + log * np.log(1.5)
        if error < least:
            best, least = (
                Normalizer(
                    log, warp._replace(width=np.where(bent, warp.width, np.nan)) if bent.any() else None
                ),
                error,
            )
    return best
