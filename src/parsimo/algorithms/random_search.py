"""Uniform sampling: the control that every other method must beat."""

from dataclasses import dataclass

from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Floats


@dataclass(frozen=True)
class RandomSearch(Algorithm[tuple[()]]):
    """Draws `batch` points at a time, so that a vectorized problem does not pay per point."""

    batch: int = 100

    def initial(self, run: Run, rng: Generator) -> Floats:
        return rng.random((self.batch, run.n_var))

    def start(self, run: Run, rng: Generator) -> tuple[()]:
        return ()

    def propose(self, state: tuple[()], run: Run, n: int, rng: Generator) -> Proposal:
        return Proposal(rng.random((max(n, self.batch), run.n_var)))
