"""A loose reconstruction of FMSADE: Chu et al., CMAME 369, 2020, doi:10.1016/j.cma.2020.113215.

That paper was not available. The outline is the SAPO paper's: a global DE search whose mutation draws on the
better and the worse half of the population, and a local search on RBF models. The formulas, the training sets
and every number are our own, so its results are not those of the original method.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.operators.differential import binomial, displaced, mirror_or_clip
from parsimo.operators.feasibility import feasibility_order, fittest

from .phases import Batch, local_solve, replace_parents
from .settings import check_counts, check_interval, check_number, check_optional_counts
from .surrogate_de import SurrogateDE, as_evaluated, fit

#: Enough for a member and five distinct partners, wherever the member stands.
FEWEST_MEMBERS = 8


class State(NamedTuple):
    members: Ints  # ids
    local: bool = False  # the next phase


@dataclass(frozen=True)
class FMSADE(SurrogateDE[State]):
    """A reconstruction. Alternates screened DE trials with local solves for the best members.

    The global model takes the latest `global_training` points, by default max(10 D, 500), and a local one the
    nearest `local_training`, by default max(5 D, 100).
    """

    population: int = 50
    trials: int = 100
    scale: tuple[float, float] = (0.5, 1.0)
    crossover: float = 0.9
    refined: int = 5
    global_training: int | None = None
    local_training: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, population=FEWEST_MEMBERS, trials=1, refined=0)
        check_optional_counts(self, global_training=2, local_training=2)
        check_interval(self, "scale", 0.01, 2)
        check_number("crossover", self.crossover, 0, 1)

    def points_to_start(self, run: Run) -> int:
        return FEWEST_MEMBERS

    def start(self, run: Run, rng: Generator) -> State:
        return State(fittest(run.done, self.population).id)  # 1.

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        members, batch = run.take(state.members), Batch(run)
        order = feasibility_order(members.F[:, 0], members.G)
        if state.local:
            # 5. Refine the best members, each on a model of its neighbourhood.
            size = self.local_training or max(5 * run.n_var, 100)
            for i in order[: self.refined]:
                batch.add(local_solve(members.X[i], size, run).minimum(members.X[i]), i)
        else:
            # 2. Fit the global model. 3. Make trials. 4. Keep each member's best.
            model = fit(run.done, slice(-(self.global_training or max(10 * run.n_var, 500)), None))
            trials = as_evaluated(self._trials(members.X[order], run.spent / run.budget, rng), run)
            predicted = model.predict(trials)
            for i, rows in zip(order, np.arange(len(trials)).reshape(-1, self.trials), strict=True):
                batch.add_best(trials[rows], predicted[rows], i)
        return batch.proposal(state._replace(local=not state.local))

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        # 4, 6. Each result replaces its own parent if it is better.
        return state._replace(members=replace_parents(state.members, told, self.population, run))

    def _trials(self, X: Floats, progress: float, rng: Generator) -> Floats:
        """X is best first. The share of mutants built on the best member grows with `progress`."""
        member = np.arange(len(X)).repeat(self.trials)
        good, other_good, bad, plus, minus = _partners(member, len(X), rng)
        scale = rng.uniform(*self.scale, (len(member), 1))
        base = X[np.where(rng.random(len(member)) < progress, 0, other_good)]
        mutants = displaced(displaced(base, X, good, bad, scale), X, plus, minus, scale)
        return mirror_or_clip(binomial(X[member], mutants, self.crossover, rng), rng)


def _partners(member: Ints, size: int, rng: Generator) -> list[Ints]:
    """Two rows of the better half, one of the worse and two of any, apart from each other and `member`."""
    half = size // 2
    drawn = [member]
    for low, high in ((0, half), (0, half), (half, size), (0, size), (0, size)):
        picks = member.copy()
        while (clashes := np.equal(drawn, picks).any(axis=0)).any():
            picks[clashes] = rng.integers(low, high, np.count_nonzero(clashes))
        drawn.append(picks)
    return drawn[1:]
