"""Keeps workers busy while a lap's steps are tried one by one.

They probe around the latest step, although another may become the next centre. The steps lie near one line from
the old centre, and slopes change evenly along it, so those probes still give the slopes there.
"""

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Bools, Floats
from parsimo.core.points import Points

from .curvature import Curvature
from .stencil import Stencil, measured, offsets_of

#: A step's probes serve another step that is at most this many times as long or short, and this far off its line.
STRETCH, ASIDE = 6, 0.05


def serving(steps: Floats, step: Floats) -> Bools:
    """The rows of `steps` whose probes can serve at `step`."""
    factors = steps @ step / (np.vecdot(steps, steps) + 1e-300)
    aside = np.linalg.norm(step - factors[:, None] * steps, axis=1)
    return np.asarray((factors > 1 / STRETCH) & (factors < STRETCH) & (aside < ASIDE * np.linalg.norm(step)))


def covered(X: Floats, bases: Floats) -> Bools:
    """The axes along which a row of X probes any of `bases`."""
    return np.asarray(np.reshape([offsets_of(X, base) for base in bases], (-1, X.shape[1])).any(axis=0))


def filled(stencil: Stencil, x: Floats, bases: Points, probes: Points, known: Curvature, run: Run) -> Stencil:
    """The stencil at x, with the axes that it lacks taken from the probes around `bases`, the latest first."""
    offsets, slopes = stencil.offsets.copy(), stencil.slopes.copy()
    Y, step, model = measured(probes, run), x - known.centre, known.model(0 * known.gradient[:, 0])
    for base, at_base in zip(bases.X[::-1], measured(bases, run)[::-1], strict=True):
        there, earlier = Stencil.of(probes.X, Y - at_base, base), base - known.centre
        factor = earlier @ step / (earlier @ earlier)
        change = there.gradient(known.diagonal) - known.gradient
        moved = there.slopes[0] + (factor - 1) * change + model.bend(step - factor * earlier)
        lacking = (offsets[0] == 0) & (there.offsets[0] != 0)
        offsets[0, lacking], slopes[0][:, lacking] = there.offsets[0, lacking], moved[:, lacking]
    return Stencil(offsets, slopes)
