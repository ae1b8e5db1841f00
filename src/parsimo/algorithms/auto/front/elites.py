"""The designs worth keeping: the best in each direction, in units taken from the front itself."""

from functools import cache
from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.models.warping import HUGE
from parsimo.operators.choosing import farthest_first
from parsimo.operators.lattice import default_population, lattice
from parsimo.operators.pareto import non_dominated
from parsimo.operators.reference_vectors import (
    angle_penalized_survivors,
    nearest_vectors,
    neighbour_angles,
    unit_rows,
)

#: RVEA's weight on the angle to a vector, against the distance from the ideal point.
PRESSURE = 0.3
#: The same weight when progress is measured.
OFF_VECTOR = 5.0
#: A design sets no scale if another gains 1 / STEEP times as much in other objectives as it loses in one.
STEEP = 0.03
#: How many of the least infeasible designs are kept until one is feasible.
NEAR_MISSES = 20


class Directions(NamedTuple):
    vectors: Floats
    gamma: Floats

    @classmethod
    def of(cls, weights: Floats) -> "Directions":
        vectors = unit_rows(weights)
        return cls(vectors, neighbour_angles(vectors))

    def winners(self, Z: Floats, violation: Floats | None = None) -> Ints:
        """The best row of Z for each vector that has any."""
        return angle_penalized_survivors(Z, self.vectors, self.gamma, PRESSURE, violation)

    def corners(self, Z: Floats) -> Ints:
        """For each objective, the row that is best in all the others: where that objective's scale shows."""
        return np.asarray((Z.sum(axis=1, keepdims=True) - Z + STEEP * np.arcsinh(Z)).argmin(axis=0))

    def distances(self, Z: Floats) -> Floats:
        """(points, vectors): how far each point lies along each vector, plus a penalty for how far off it."""
        along = Z @ self.vectors.T
        return np.asarray(along + OFF_VECTOR * np.sqrt(abs(np.vecdot(Z, Z)[:, None] - along**2)))


@cache
def directions(n_obj: int) -> Directions:
    return Directions.of(lattice(n_obj, default_population(n_obj)))


class Frame(NamedTuple):
    """The units in which the front spans about 0 to 1 in every objective."""

    ideal: Floats
    scale: Floats

    @classmethod
    def of(cls, F: Floats) -> "Frame":
        """Designs that are far worse in one objective for a sliver in another must not stretch the scale."""
        F, towards = F.clip(-HUGE, HUGE), directions(F.shape[1])
        ideal, spans = F.min(axis=0), np.where(np.ptp(F, axis=0) > 0, np.ptp(F, axis=0), 1)
        front = F[non_dominated(F)] - ideal
        scale = _upper_quartiles(front, spans)
        for _ in range(3):
            leaders = front[np.union1d(towards.winners(front / scale), towards.corners(front / scale))]
            # Steepness is judged in units that neither a few strays nor an earlier verdict can distort.
            typical = _upper_quartiles(leaders, scale)
            Z = leaders / typical
            plain = non_dominated(Z + STEEP * Z.sum(axis=1, keepdims=True))
            previous, scale = scale, np.maximum(leaders[plain].max(axis=0), typical)
            if np.allclose(scale, previous, rtol=0.02, atol=0):
                break
        return cls(ideal, np.maximum(scale, 1e-100))

    def apply(self, F: Floats) -> Floats:
        return np.asarray((F.clip(-HUGE, HUGE) - self.ideal) / self.scale)


def _upper_quartiles(A: Floats, fallback: Floats) -> Floats:
    """Of the values in each column that are not as good as 0."""
    A = np.sort(A, axis=0)
    zeros = (1e-9 * A[-1] >= A).sum(axis=0)
    quartiles = A[(zeros + 3 * (len(A) - 1)) // 4, np.arange(A.shape[1])]
    return np.where(quartiles > 1e-100, quartiles, fallback)


def scaled_limits(G: Floats) -> Floats:
    """Each limit in units of its typical size, with large values tamed. Signs are kept."""
    sizes = np.sort(abs(G), axis=0)
    typical = np.where(sizes[len(G) // 2] > 0, sizes[len(G) // 2], sizes[-1])
    return np.asarray(np.arcsinh(G.clip(-HUGE, HUGE) / typical.clip(1 / HUGE, HUGE)))


def select_elites(pool: Points) -> tuple[Points, Frame]:
    """The parents of the next designs: the `representatives`, each direction's best, and each objective's."""
    if not pool.feasible.any():
        near = pool[np.argsort(scaled_limits(pool.G).clip(0).sum(axis=1), kind="stable")[:NEAR_MISSES]]
        return near, Frame.of(near.F)
    feasible = np.flatnonzero(pool.feasible)
    F = pool.F[feasible]
    frame = Frame.of(F)
    Z, towards = frame.apply(F), directions(F.shape[1])
    rows = [representatives(F, frame), towards.winners(Z), towards.corners(Z), F.argmin(axis=0)]
    return pool[feasible[np.unique(np.concatenate(rows))]], frame


def representatives(F: Floats, frame: Frame) -> Ints:
    """At most a population of non-dominated rows: each direction's best, the corners, and gap fillers."""
    front, size = np.flatnonzero(non_dominated(F)), default_population(F.shape[1])
    if len(front) <= size:
        return front
    Z, towards = frame.apply(F[front]), directions(F.shape[1])
    leaders = np.append(towards.corners(Z), towards.winners(Z))
    # A corner takes the place of its direction's best.
    cells = nearest_vectors(unit_rows(Z[leaders]), towards.vectors)[0]
    leaders = leaders[np.unique(cells, return_index=True)[1]]
    return front[farthest_first(unit_rows(Z), size, leaders)]


def gains(elites: Points, new: Points, frame: Frame) -> Floats:
    """Each new point's part in the progress beyond the elites, as a share of the way that was left."""
    if not elites.feasible.any():
        violation = scaled_limits((elites + new).G).clip(0).sum(axis=1)
        before, after = violation[: len(elites)].min(keepdims=True), violation[len(elites) :, None]
    else:
        towards = directions(elites.F.shape[1])
        before = towards.distances(frame.apply(elites.F)).min(axis=0)
        after = np.where(new.feasible[:, None], towards.distances(frame.apply(new.F)), np.inf)
    progress = (1 - after.min(axis=0) / (before + 1e-100)).clip(0) / len(before)
    return np.asarray(np.bincount(after.argmin(axis=0), progress, len(new)), dtype=float)
