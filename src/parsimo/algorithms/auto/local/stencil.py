"""Probes along each axis from one centre, and the slopes and curvatures that they reveal."""

from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints

#: Coordinates this close are the same: a design's round trip through the user's units changes its last bits.
SAME = 1e-11


def single_moves(X: Floats, centre: Floats) -> tuple[Ints, Ints]:
    """The rows of X that differ from the centre along exactly one axis, and that axis for each."""
    differs = abs(X - centre) > SAME
    rows = np.flatnonzero(differs.sum(axis=1) == 1)
    return rows, differs[rows].argmax(axis=1)


def offsets_of(X: Floats, centre: Floats) -> Floats:
    """For each axis, the offset of the last probe along it among the rows of X, or 0."""
    rows, axes = single_moves(X, centre)
    offsets = np.zeros(len(centre))
    offsets[axes] = X[rows, axes] - centre[axes]
    return offsets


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
