"""The shifted variants, in which neither a corner nor the centre of the box is a good design."""

from functools import partial

import numpy as np

from parsimo.core.arrays import Floats

from .built_in import Formula


def shift(
    formula: Formula, high: Floats, n_position: int, stretch: float, start: float, spread: float
) -> Formula:
    """Mirror about half of the variables in the unit box, giving v, and move each distance variable.

    `formula` sees stretch * v + start - spread * r, where r in [0, 1) differs from variable to variable.
    """
    j = np.arange(1, len(high) + 1)
    mirrored = j * np.sqrt(2) % 1 < 0.5
    r = j * (np.sqrt(5) - 1) / 2 % 1
    scale = np.where(j > n_position, stretch, 1)
    offset = scale * mirrored + np.where(j > n_position, start - spread * r, 0)
    return partial(_moved, formula, np.where(mirrored, -scale, scale) / high, offset)


def _moved(formula: Formula, slope: Floats, offset: Floats, X: Floats) -> Floats:
    return formula(X * slope + offset)
