"""Which pieces of the formulas are in play near a design, and which outputs they hang on."""

from typing import NamedTuple, Self

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.models.distances import smallest
from parsimo.models.warping import HUGE

#: Up to this many outputs, the formulas are probed along each. Beyond, only along a sample.
ALL_PROBED, SAMPLED = 512, 24
#: A piece that lies this many of its ranges below its limit is out of play.
FAR = 3.0


def columns_of(pieces: Floats, run: Run) -> Floats:
    """[F, G] from their pieces."""
    if pieces.shape[-1] == run.n_obj + run.n_con:
        return pieces
    return np.maximum.reduceat(pieces, np.flatnonzero(np.diff(run.owners, prepend=-1)), axis=-1)


def bands(run: Run) -> Floats:
    """For each piece, the width of its equality's band, or 0."""
    widths = np.zeros(run.n_obj + run.n_con)
    if run.n_eq:
        upper, lower = np.hsplit(run.done.G[:100, -2 * run.n_eq :], 2)
        least_rounded = abs(upper).argmin(axis=0)
        widths[-2 * run.n_eq :] = np.tile(-(upper + lower)[least_rounded, np.arange(run.n_eq)], 2)
    return widths[run.owners]


class Relevance(NamedTuple):
    #: The pieces in play: the objectives', then the others from the nearest to its limit.
    pieces: Ints
    #: The outputs that those hang on most, in the same order, and how many of them lead to objectives.
    outputs: Ints
    n_leading: int
    #: For each output: 1 if lower is better, -1 if higher is, and 0 if neither is or it is not known.
    direction: Floats

    @classmethod
    def of(cls, X: Floats, Y: Floats, P: Floats, run: Run) -> Self:
        """From successes, with their outputs and pieces. The nearest come first."""
        owners, equality = run.owners, run.owners >= run.n_obj + run.n_con - 2 * run.n_eq
        objective, spread = owners < run.n_obj, np.ptp(P, axis=0) + 1 / HUGE
        # An objective's piece is in play as it nears the highest, and a limit's as it nears 0.
        gaps = np.where(objective, P[:5] - columns_of(P[:5], run)[:, owners], P[:5])
        closeness = np.where(equality, 0, gaps.max(axis=0) / spread)
        flat = (spread <= 1 / HUGE) & (P[0] <= 0) & ~objective
        pieces = np.lexsort((-closeness, closeness < 0, ~objective))
        pieces = pieces[(closeness[pieces] > -FAR) & ~flat[pieces]]

        m = Y.shape[1]
        probed = np.arange(m)
        if m > ALL_PROBED:
            spaced = np.linspace(0, m - 1, SAMPLED).astype(int)
            probed = np.unique([spaced, smallest(Y[0], SAMPLED), smallest(-Y[0], SAMPLED)])
        moved = np.tile(Y[0], (len(probed), 1))
        moved[np.arange(len(probed)), probed] += 1e-3 * np.ptp(Y[:, probed], axis=0)
        effects = np.nan_to_num(run.pieces(np.tile(X[0], (len(probed), 1)), moved)[:, pieces] - P[0, pieces])
        direction = np.zeros(m)
        if not effects.size:
            return cls(pieces, probed[:0], 0, direction)
        # The piece that is nearest to its limit decides which way an output should go.
        deciding = (effects != 0).argmax(axis=1)
        direction[probed] = np.sign(effects[np.arange(len(probed)), deciding]) * ~equality[pieces[deciding]]
        felt = effects.any(axis=0)
        strongest = probed[abs(effects).argmax(axis=0)]
        leading = dict.fromkeys(strongest[felt & objective[pieces]].tolist())
        outputs = leading | dict.fromkeys(strongest[felt].tolist())
        return cls(pieces, np.array(list(outputs), dtype=np.intp), len(leading), direction)
