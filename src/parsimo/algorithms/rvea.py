"""RVEA: Cheng, Jin, Olhofer and Sendhoff, IEEE Trans. Evol. Comput. 20(5), 2016."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run, State
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.operators.genetic import offspring
from parsimo.operators.lattice import lattice
from parsimo.operators.reference_vectors import (
    adapted,
    angle_penalized_survivors,
    neighbour_angles,
    unit_rows,
)

from .generational import Generational, founders
from .settings import check_number


class Selection(NamedTuple):
    #: At most one for each vector, so often fewer than the population's size.
    survivors: Points
    #: The ids of those that lost their place.
    rejects: Ints
    lattice: Floats
    vectors: Floats
    gamma: Floats
    #: The stretch of the run for which the vectors were last adapted.
    stage: int


@dataclass(frozen=True)
class VectorGuided(Generational[State]):
    """RVEA's selection, for any source of offspring.

    Departure: time is counted in evaluations, so that a short or late generation keeps the schedule.
    """

    #: How late in the run the angle starts to count.
    alpha: float = 2.0
    #: The share of the run between adaptations of the vectors.
    adaptation: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha)
        check_number("adaptation", self.adaptation, high=1)

    def first_selection(self, run: Run) -> Selection:
        vectors = unit_rows(lattice(run.n_obj, self.size(run)))
        everyone = Selection(founders(run), np.arange(0), vectors, vectors, neighbour_angles(vectors), 0)
        crowded = len(everyone.survivors) > self.size(run)
        return self.select(everyone, everyone.survivors, run) if crowded else everyone

    def select(self, last: Selection, pool: Points, run: Run) -> Selection:
        # Each point joins its nearest vector, which keeps the one of least angle-penalized distance.
        pressure = (run.spent / run.budget) ** self.alpha
        kept = angle_penalized_survivors(pool.F, last.vectors, last.gamma, pressure, pool.violation)
        new = last._replace(survivors=pool[kept], rejects=np.delete(pool.id, kept))

        # Now and then the vectors are stretched to the survivors' ranges.
        size = self.size(run)
        period = max(math.ceil(self.adaptation * run.budget / size), 1)
        stage = math.ceil(run.spent / size) // period
        if stage == last.stage:
            return new
        vectors = adapted(last.lattice, new.survivors.F)
        return new._replace(vectors=vectors, gamma=neighbour_angles(vectors), stage=stage)


@dataclass(frozen=True)
class RVEA(VectorGuided[Selection]):
    """A genetic algorithm that keeps one point along each of an even spread of directions."""

    def start(self, run: Run, rng: Generator) -> Selection:
        return self.first_selection(run)

    def propose(self, state: Selection, run: Run, n: int, rng: Generator) -> Proposal:
        # 1. Parents drawn uniformly; crossover and mutation.
        parents = rng.integers(len(state.survivors), size=self.size(run))
        return Proposal(offspring(state.survivors.X, parents, rng, run.levels))

    def update(self, state: Selection, told: Points, run: Run, rng: Generator) -> Selection:
        # 2. Selection among parents and children. 3. Adaptation of the vectors.
        return self.select(state, state.survivors + told, run)

    def final_population(self, state: Selection, run: Run) -> Points:
        return state.survivors
