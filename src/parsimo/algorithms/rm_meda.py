"""RM-MEDA: Zhang, Zhou and Jin, IEEE Trans. Evol. Comput. 12(1), 2008."""

from dataclasses import dataclass

from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.points import Points
from parsimo.models import local_pca
from parsimo.operators.pareto import thinned_survivors

from .generational import Generational, founders
from .settings import check_counts


@dataclass(frozen=True)
class RMMEDA(Generational[Points]):
    """Models the Pareto set as flat patches of one dimension fewer than the objectives, and samples them.

    Departures: it works in the unit cube, so no variable's units weigh on the model; and if no patch has
    any volume, all are equally likely.
    """

    clusters: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, clusters=1)

    def start(self, run: Run, rng: Generator) -> Points:
        return self._survivors(founders(run), run)

    def propose(self, state: Points, run: Run, n: int, rng: Generator) -> Proposal:
        # 1. Modelling.
        patches = local_pca.fit(state.X, self.clusters, run.n_obj - 1, rng)
        # 2. Reproduction.
        return Proposal(local_pca.sample(patches, self.size(run), rng))

    def update(self, state: Points, told: Points, run: Run, rng: Generator) -> Points:
        # 3. Selection: whole fronts, the last thinned one point at a time.
        return self._survivors(state + told, run)

    def final_population(self, state: Points, run: Run) -> Points:
        return state

    def _survivors(self, pool: Points, run: Run) -> Points:
        return pool[thinned_survivors(pool.F, pool.violation, self.size(run))]
