"""Probes along each axis from one centre, and the slopes and curvatures that they reveal."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.points import Points
from parsimo.models.warping import HUGE

from .evidence import cell_widths
from .texture import NOISE_LINE, noise_levels

#: Coordinates this close are the same: a design's round trip through the user's units changes its last bits.
SAME = 1e-11
CLIFF = 1e7
#: The limits of the finest width.
NARROWEST, WIDEST = 2e-5, 0.08


def measured(points: Points, run: Run) -> Floats:
    """The objective, the columns of G, then the rules on the inputs."""
    return np.asarray(np.nan_to_num(np.hstack([points.F, points.G, run.rules(points.X)])).clip(-HUGE, HUGE))


def in_play(Y: Floats) -> Bools:
    """Of some `measured` outputs: the objective, and the limits that these designs break or come near."""
    return np.append(True, (Y.max(axis=0) + 2 * np.ptp(Y, axis=0))[1:] > 0)


def single_moves(X: Floats, centre: Floats) -> tuple[Ints, Ints]:
    """The rows of X that differ from the centre along exactly one axis, and that axis for each."""
    differs = abs(X - centre) > SAME
    rows = np.flatnonzero(differs.sum(axis=1) == 1)
    return rows, differs[rows].argmax(axis=1)


def probes(centre: Floats, axes: Ints, choices: Floats, run: Run) -> Floats:
    """For each of `axes`, the centre with that coordinate replaced by the first usable row of `choices`.

    A usable probe is new and in bounds, and still moves along one axis after rounding and the rules.
    """
    found = np.empty((0, len(centre)))
    for values in choices:
        wanted = ~np.isin(axes, single_moves(found, centre)[1]) & (abs(values - 0.5) <= 0.5)
        if wanted.any():
            X = np.tile(centre, (wanted.sum(), 1))
            X[np.arange(len(X)), axes[wanted]] = values[wanted]
            X = run.snap(X)
            found = np.vstack([found, X[run.fresh(X) & ((abs(X - centre) > SAME).sum(axis=1) == 1)]])
    return found


def stencil_side(centre: Floats, axes: Ints, width: float, taken: Floats, run: Run, rng: Generator) -> Floats:
    """One more probe on each of `axes`: opposite its offset in `taken`, or on either side if that is 0."""
    taken, cell = taken[axes], cell_widths(run)[axes]
    size = np.maximum(width * rng.uniform(0.8, 1.2, len(axes)), cell)  # uneven, or a ripple could hide
    offsets = np.where(taken, -taken, size * rng.choice([-1, 1], len(axes)))
    choices = [offsets, np.where(taken, 2 * taken, -offsets), offsets / 2, -offsets / 2]
    return probes(centre, axes, centre[axes] + choices, run)


def offsets_of(X: Floats, centre: Floats) -> Floats:
    """For each axis, the offset of the last probe along it among the rows of X, or 0."""
    rows, axes = single_moves(X, centre)
    offsets = np.zeros(len(centre))
    offsets[axes] = X[rows, axes] - centre[axes]
    return offsets


def probe_counts(X: Floats, centre: Floats) -> Ints:
    return np.bincount(single_moves(X, centre)[1], minlength=len(centre))


def over_a_cliff(rises: Floats) -> Bools:
    """The probes whose objective rose out of all proportion, as where a simulator returns a penalty."""
    return rises > CLIFF * np.median(abs(rises[rises != 0])) if rises.any() else rises > 0


class Stencil(NamedTuple):
    """Up to two probes an axis. An offset of 0 marks one that is missing."""

    offsets: Floats  # (2, variables)
    slopes: Floats  # (2, outputs, variables): the change of each output, over the offset

    @classmethod
    def of(cls, X: Floats, changes: Floats, centre: Floats) -> "Stencil":
        offsets, slopes = np.zeros((2, len(centre))), np.zeros((2, changes.shape[1], len(centre)))
        for row, axis in zip(*single_moves(X, centre), strict=True):
            offset = X[row, axis] - centre[axis]
            if not offsets[1, axis] and abs(offset - offsets[0, axis]) > SAME:
                side = int(offsets[0, axis] != 0)
                offsets[side, axis], slopes[side, :, axis] = offset, changes[row] / offset
        return cls(offsets, slopes)

    @property
    def paired(self) -> Bools:
        return np.asarray(self.offsets[1] != 0)

    def curvature(self, known: Floats) -> Floats:
        """The diagonal of each Hessian: measured on the axes with two probes, and `known` on the others."""
        span = np.where(self.paired, self.offsets[0] - self.offsets[1], 1)
        return np.where(self.paired, 2 * (self.slopes[0] - self.slopes[1]) / span, known)

    def gradient(self, curvature: Floats) -> Floats:
        return np.asarray(self.slopes[0] - curvature * self.offsets[0] / 2)


def finest_width(X: Floats, Y: Floats, run: Run) -> float:
    """The width that balances noise against bias, from the outputs Y along a noise line that starts at X[0]."""
    along = abs(X - X[0]).max(axis=1)
    on_line = along < 1.1 * NOISE_LINE.max()
    along, Y = along[on_line], (Y[on_line] - Y[0])[:, : 1 + run.n_con]
    if len(along) < 5:
        return 1e-3
    early = measured(run.done[: 2 * run.n_var + 1], run)[:, : 1 + run.n_con]
    variation = np.median(abs(early - early[0]), axis=0)
    # An output that did not change at all has too few digits to show so short a move.
    noise = np.where(Y.any(axis=0), noise_levels(along, Y), 1e-6 * variation)
    shares = noise[variation > 0] / variation[variation > 0]
    return float(np.clip(0.75 * shares.max(initial=0) ** (1 / 3), NARROWEST, WIDEST))
