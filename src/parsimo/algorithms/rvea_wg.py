"""RVEA-WG: Liang, Li and Wan, "Many-Objective Estimation of Distribution Optimization Algorithm Based on
WGAN-GP"."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models import wgan
from parsimo.operators.genetic import polynomial_mutation
from parsimo.operators.pareto import constrained_ranks

from .rvea import Selection, VectorGuided
from .settings import check_counts


class State(NamedTuple):
    selection: Selection
    gan: wgan.WGAN
    #: The networks train again once this many evaluations have finished.
    next_training: int


@dataclass(frozen=True)
class RVEAWG(VectorGuided[State]):
    """RVEA whose offspring come from a generator that is trained on the best survivors.

    Departures: the generator's range is scaled onto the bounds, of which the paper says nothing. Nor does
    it give the networks' widths, the batches or the optimizer: see benchmarks/results/rvea-wg-paper.md.
    """

    #: Each is five steps of the critic and one of the generator.
    epochs: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, epochs=1)

    def start(self, run: Run, rng: Generator) -> State:
        # 0. The first population, the reference vectors and the networks.
        return State(self.first_selection(run), wgan.untrained(run.n_var, rng), next_training=0)

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        size, finished = self.size(run), run.spent - len(run.pending)
        # 2. Pre-train the critic on good points against rejects, train both networks, and draw offspring.
        #    Many idle workers, or rules that turn most offspring down, ask again before much is known.
        if finished >= state.next_training:
            from parsimo.models.wgan_training import train  # JAX takes a second to load

            real, rejects = _best_fronts(state.selection.survivors), run.take(state.selection.rejects).X
            lessons = wgan.lessons(real.clip(0, 1), rejects.clip(0, 1), self.epochs, size, rng)
            state = State(state.selection, train(state.gan, lessons), finished + size // 2)
        children = wgan.sample(state.gan, size, rng)
        # 3. Mutation.
        return Proposal(polynomial_mutation(children, rng, levels=run.levels), state)

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        # 4. Selection among parents and children. 5. Adaptation of the vectors.
        return state._replace(selection=self.select(state.selection, state.selection.survivors + told, run))

    def final_population(self, state: State, run: Run) -> Points:
        return state.selection.survivors


def _best_fronts(survivors: Points) -> Floats:
    """The paper's "good Pareto set": the first front, and more up to a quarter of the survivors.

    A vector keeps a point however poor, so some are not worth copying; yet too few would collapse the model.
    """
    ranks = constrained_ranks(survivors.F, survivors.violation)
    return survivors.X[np.flatnonzero(ranks <= np.sort(ranks)[len(ranks) // 4])]
