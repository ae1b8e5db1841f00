"""The default search. It needs no settings, and takes any number of objectives."""

from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points

from .portfolio import Portfolio
from .single import SingleSearch


@dataclass(frozen=True)
class Auto(Algorithm[Any]):
    """Hands the problem to the search for one objective or to the search for several."""

    def _search(self, run: Run) -> Algorithm[Any]:
        return SingleSearch() if run.n_obj == 1 else Portfolio()

    def initial(self, run: Run, rng: Generator) -> Floats:
        return self._search(run).initial(run, rng)

    def points_to_start(self, run: Run) -> int:
        return self._search(run).points_to_start(run)

    def start(self, run: Run, rng: Generator) -> Any:
        return self._search(run).start(run, rng)

    def propose(self, state: Any, run: Run, n: int, rng: Generator) -> Proposal:
        return self._search(run).propose(state, run, n, rng)

    def update(self, state: Any, told: Points, run: Run, rng: Generator) -> Any:
        return self._search(run).update(state, told, run, rng)

    def final_population(self, state: Any, run: Run) -> Points | None:
        return self._search(run).final_population(state, run)
