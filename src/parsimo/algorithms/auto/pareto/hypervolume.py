"""What a design would add to a front that spans about 0 to 1.

With many objectives it is measured along random rays from the reference point (Deng and Zhang, 2019): the
volume is proportional to the mean of each ray's dominated length, to the power of the number of objectives.
"""

import moocore
import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Floats
from parsimo.operators.pareto import non_dominated
from parsimo.operators.reference_vectors import unit_rows

from .front import shortfalls

EXACT_OBJECTIVES, RAYS, LEADING_RAYS = 4, 2048, 32


class Hypervolume:
    def __init__(self, front: Floats, margin: float, rng: Generator) -> None:
        """The reference point lies `margin` beyond that span."""
        n_obj = front.shape[1]
        self.front, self._reference = front, np.full(n_obj, 1 + margin)
        self._exact = n_obj <= EXACT_OBJECTIVES
        self._rays = unit_rows(abs(rng.normal(size=(LEADING_RAYS if self._exact else RAYS, n_obj))) + 1e-9)
        self._covered = self._lengths(front).max(axis=0, initial=0)

    def _lengths(self, Z: Floats, n_rays: int = RAYS) -> Floats:
        """(designs, rays): how much of each ray each design dominates."""
        room, rays = self._reference - Z, self._rays[:n_rays]
        lengths = room[:, :1] / rays[:, 0]
        for column, ray in zip(room.T[1:], rays.T[1:], strict=True):
            np.minimum(lengths, column[:, None] / ray, out=lengths)
        return np.asarray(lengths)

    def leads(self, Z: Floats) -> Floats:
        """(designs, rays): how far each design is ahead of the front along each of the first rays."""
        return np.asarray(self._lengths(Z, LEADING_RAYS) - self._covered[:LEADING_RAYS])

    def log_gains(self, Z: Floats) -> Floats:
        """A design that adds nothing is ranked by how near it comes."""
        ahead = np.minimum(
            (self._reference - Z).min(axis=1), shortfalls(self.front, Z).min(axis=0, initial=np.inf)
        )
        gains, rows = np.zeros(len(Z)), np.flatnonzero(ahead > 0)
        if Z.shape[1] == 2:
            steps = np.minimum(self.front[np.argsort(self.front[:, 0])], self._reference)
            edges, heights = (
                np.r_[-np.inf, steps[:, 0], self._reference[0]],
                np.r_[self._reference[1], steps[:, 1]],
            )
            gains[rows] = np.vecdot(np.diff(np.maximum(edges, Z[rows, :1])), (heights - Z[rows, 1:]).clip(0))
        elif self._exact:
            shared = [
                moocore.hypervolume(np.maximum(self.front, z), self._reference) if len(self.front) else 0
                for z in Z[rows]
            ]
            gains[rows] = (self._reference - Z[rows]).prod(axis=1) - shared
        else:
            lengths, power = np.maximum(self._lengths(Z[rows]), self._covered), Z.shape[1]
            gains[rows] = (lengths**power - self._covered**power).mean(axis=1)
        return np.asarray(np.where(gains > 1e-13, np.log(gains.clip(1e-13)), 100 * ahead.clip(max=0) - 30))

    def add(self, Z: Floats) -> None:
        front = np.vstack([self.front, Z])
        self.front = front[non_dominated(front)]
        self._covered = np.vstack([self._covered, self._lengths(Z)]).max(axis=0)

    def evenly_placed(self, z: Floats, remaining: int) -> Floats:
        """With two objectives, `z` slid along its gap so that the designs still to come can split that evenly.

        Halving a gap gains most now, but wastes a twentieth of the designs in the long run.
        """
        front = self.front[np.argsort(self.front[:, 0])]
        gap = int(np.searchsorted(front[:, 0], z[0])) - 1
        if len(z) > 2 or not 0 <= gap < len(front) - 1 or not front[gap + 1, 1] < z[1] < front[gap, 1]:
            return z
        # A gap of area A in k parts loses A / 2k, so the parts go where A / k(k + 1) is largest.
        steps, k = np.diff(front, axis=0), np.arange(1, remaining + 1)
        worth = abs(steps.prod(axis=1))[:, None] / (k * (k + 1))
        parts = max(1 + int((worth[gap] >= np.sort(worth, axis=None)[-remaining]).sum()), 2)
        along = ((z - front[gap]) / steps[gap]).mean()
        return np.asarray(z + (parts // 2 / parts - along) * steps[gap])
