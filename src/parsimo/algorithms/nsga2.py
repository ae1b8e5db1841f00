"""NSGA-II: Deb, Pratap, Agarwal and Meyarivan, IEEE Trans. Evol. Comput. 6(2), 2002."""

from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.points import Points
from parsimo.operators.genetic import offspring
from parsimo.operators.pareto import crowded_survivors

from .generational import Generational, founders


@dataclass(frozen=True)
class NSGA2(Generational[Points]):
    """A genetic algorithm that ranks by front, then by crowding. Its state is the population, best first.

    Departures: every pair is crossed, and the entrants of each tournament are drawn independently.
    """

    objectives: ClassVar[range] = Algorithm.objectives

    def start(self, run: Run, rng: Generator) -> Points:
        return self._survivors(founders(run), run)

    def propose(self, state: Points, run: Run, n: int, rng: Generator) -> Proposal:
        # 1. Binary tournaments: the population is sorted, so the lower row wins.
        parents = rng.integers(len(state), size=(2, self.size(run))).min(axis=0)
        # 2. Crossover and mutation.
        return Proposal(offspring(state.X, parents, rng, run.levels))

    def update(self, state: Points, told: Points, run: Run, rng: Generator) -> Points:
        # 3. Whole fronts survive, and the least crowded of the last. Children win ties, to cross plateaus.
        return self._survivors(told + state, run)

    def final_population(self, state: Points, run: Run) -> Points:
        return state

    def _survivors(self, pool: Points, run: Run) -> Points:
        return pool[crowded_survivors(pool.F, pool.violation, self.size(run))]
