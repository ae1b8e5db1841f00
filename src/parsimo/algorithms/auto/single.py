"""`auto` for one objective."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Floats
from parsimo.operators.feasibility import fittest
from parsimo.operators.sampling import latin_hypercube

from .knobs import K
from .trust_region import TrustRegion


class State(NamedTuple):
    region: TrustRegion


@dataclass(frozen=True)
class SingleSearch(Algorithm[State]):
    def initial(self, run: Run, rng: Generator) -> Floats:
        size = min(int(K.init * run.n_var) + K.init0, max(run.budget // 3, 1)) - len(run.done)
        return np.vstack([np.full(run.n_var, 0.5), latin_hypercube(size - 1, run.n_var, rng)])[: max(size, 0)]

    def points_to_start(self, run: Run) -> int:
        return 2

    def start(self, run: Run, rng: Generator) -> State:
        return State(TrustRegion.around(fittest(run.done, 1), 0, run))

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        region = state.region
        if region.first_id < 0:
            last = run.done[-1:]
            region = TrustRegion.around(last, int(last.id[0]), run, region.settings)
        region, X = region.step(run, rng)
        if X is None:
            return Proposal(rng.random(run.n_var), State(region._replace(first_id=-1)))
        return Proposal(X, State(region))
