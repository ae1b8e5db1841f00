"""GLoSADE: Wang, Yin, Yang and Sun, IEEE Trans. Cybern. 49(5), 2019, doi:10.1109/TCYB.2018.2809430.

Written from the abstract and from the behaviour of a third-party implementation. Departures from the latter:

- A local solve is a few Newton steps of our own interior-point method, not up to 300 iterations. Solved to
  the end, the members' models lead them to nearly one point, and results fall short of the published ones.
- Distances are measured in the unit cube. The default `spread` is its 0.5 on a box 200 wide.
- While the local models cover the whole archive, they share one factorization and one scaling.
- The uncertainty is ranked in single precision, and only its leaders in double.
- A repeated point is never evaluated.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.models.distances import smallest, squared_distances
from parsimo.models.grnn import grnn
from parsimo.models.rbf import leave_one_out
from parsimo.models.uncertainty import uncertainty_order
from parsimo.operators.differential import binomial, displaced, mirror_or_clip, partners, rand_1
from parsimo.operators.feasibility import fittest
from parsimo.solvers.model_solve import ModelSolve

from .phases import Batch, replace_parents
from .settings import check_counts, check_number, check_optional_counts
from .surrogate_de import FEWEST_PARENTS, SurrogateDE, as_evaluated, fit, outputs


class State(NamedTuple):
    members: Ints  # ids
    local: bool = False  # the next phase


@dataclass(frozen=True)
class GLoSADE(SurrogateDE[State]):
    """Alternates DE trials, screened by quality or by uncertainty, with a local solve for each member.

    `local_neighbours` defaults to max((D + 1)(D + 2) / 2, 100).
    """

    population: int = 80
    trials: int = 100
    quality_scale: float = 0.8
    crossover: float = 0.4
    uncertainty_scale: float = 0.4
    spread: float = 0.0025
    uncertainty_neighbours: int = 100
    local_neighbours: int | None = None
    solver_iterations: int = 4

    def __post_init__(self) -> None:
        check_counts(self, population=FEWEST_PARENTS, trials=1, uncertainty_neighbours=2, solver_iterations=1)
        check_optional_counts(self, local_neighbours=2)
        check_number("quality_scale", self.quality_scale, 0.01, 2)
        check_number("uncertainty_scale", self.uncertainty_scale, 0.01, 2)
        check_number("crossover", self.crossover, 0, 1)
        check_number("spread", self.spread, 1e-9, 1e9)

    def design_size(self, run: Run) -> int:
        return self.population  # 1. The initial design is the population.

    def start(self, run: Run, rng: Generator) -> State:
        return State(fittest(run.done, self.population).id)

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        members, batch = run.take(state.members), Batch(run)
        if state.local:
            self._local_phase(members, batch, run)
        else:
            self._global_phase(members.X, batch, run, rng)
        return batch.proposal(state._replace(local=not state.local))

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        # 5, 7. Each result replaces its own parent if it is better.
        return state._replace(members=replace_parents(state.members, told, self.population, run))

    def _global_phase(self, X: Floats, batch: Batch, run: Run, rng: Generator) -> None:
        archive, values = run.done, outputs(run.done)
        # 2. Half of the members seek quality, and the others uncertainty.
        for i, seeks_quality in enumerate(rng.permutation(len(X)) < len(X) / 2):
            member = np.full(self.trials, i)
            if seeks_quality:  # 3. DE/rand/1/bin, judged by the GRNN.
                trials = binomial(X[i], rand_1(X, member, self.quality_scale, rng), self.crossover, rng)
                trials = as_evaluated(mirror_or_clip(trials, rng), run)
                batch.add_best(trials, grnn(trials, archive.X, values, self.spread), i)
            else:  # 4. DE/current-to-rand/1, judged by the RBF's uncertainty.
                trials = as_evaluated(mirror_or_clip(self._current_to_rand(X, member, rng), rng), run)
                batch.add_first(trials, uncertainty_order(trials, archive.X, self.uncertainty_neighbours), i)
            if batch.spends_the_budget:
                return

    def _current_to_rand(self, X: Floats, member: Ints, rng: Generator) -> Floats:
        towards, plus, minus = partners(member, len(X), 3, rng)
        towards = np.where(rng.random(len(member)) < 1 / len(X), member, towards)  # r1 may be the member
        moved = displaced(X[member], X, towards, member, self.uncertainty_scale)
        return displaced(moved, X, plus, minus, self.uncertainty_scale)

    def _local_phase(self, members: Points, batch: Batch, run: Run) -> None:
        # 6. Refine each member on a model of its neighbours.
        for i, solve in enumerate(self._local_solves(members, run)):
            batch.add(solve.minimum(members.X[i], self.solver_iterations), i)
            if batch.spends_the_budget:
                return

    def _local_solves(self, members: Points, run: Run) -> Iterator[ModelSolve]:
        """For each member, the model that leaves the member itself out."""
        archive = run.done
        size = self.local_neighbours or max((run.n_var + 1) * (run.n_var + 2) // 2, 100)
        rows = (archive.id == members.id[:, None]).argmax(axis=1)
        if size >= len(archive) - 1:
            for model in leave_one_out(archive.X, outputs(archive), rows):
                yield ModelSolve(model, archive.X)
            return
        for row, squares in zip(rows, squared_distances(members.X, archive.X), strict=True):
            squares[row] = np.inf
            near = smallest(squares, size)
            yield ModelSolve(fit(archive, near), archive.X[np.append(near, row)])
