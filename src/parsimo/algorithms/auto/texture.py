"""What a few designs on a line reveal about the outputs: noise, bumps and kinks. Rows of Y are in line order."""

from math import comb

import numpy as np

from parsimo.core.arrays import Bools, Floats

#: Places on a line so short that whatever a polynomial cannot follow is noise. They are uneven, or errors of
#: rounding could line up.
NOISE_LINE = 1e-7 * np.array([0.52, 1.0, 0.13, 0.78, 0.31, 0.9, 0.05, 0.63])


def inward_line(start: Floats, places: Floats, real: Bools, slant: Floats | float = 1.0) -> Floats:
    """A design for each of `places`, with the real variables moved that far, times `slant`, towards the middle."""
    return np.asarray(start + places[:, None] * slant * np.where(start > 0.5, -1, 1) * real)


def noise_levels(places: Floats, Y: Floats) -> Floats:
    """The standard deviation of each output about a parabola. Designs that failed are left out."""
    arrived = np.isfinite(Y).all(axis=1)
    basis, changes = np.vander(places[arrived] / places.max(), 3), Y[arrived] - Y[0]
    residuals = changes - basis @ np.linalg.pinv(basis) @ changes
    return np.asarray(np.hypot.reduce(residuals, axis=0) / np.sqrt(max(len(basis) - 3, 1)))


def bumps(Y: Floats) -> Floats:
    """How far evenly spaced designs typically stray from a parabola through their neighbours."""
    thirds = np.diff(Y, 3, axis=0)
    thirds = thirds[np.isfinite(thirds).all(axis=1)]
    return np.asarray(np.median(abs(thirds), axis=0) / np.sqrt(comb(6, 3)) if len(thirds) else 0 * Y[0])


def kinked(Y: Floats) -> Bools:
    """Along even steps, a smooth output bends evenly and a rough one both ways. A kink bends it up, in places."""
    bends = np.sort(np.diff(Y, 2, axis=0), axis=0)
    most = bends[-1]
    return np.asarray((most > 0.02 * np.ptp(Y, axis=0)) & (bends[0] > -0.02 * most) & (bends[1] < 0.1 * most))
