"""What the methods that evolve a population towards a front have in common."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Run, State
from parsimo.core.arrays import Bools, Floats
from parsimo.core.errors import whole_number
from parsimo.core.points import Points
from parsimo.operators.lattice import default_population

from .settings import check_optional_counts

LARGEST_POPULATION = 1_000_000


@dataclass(frozen=True)
class Generational(Algorithm[State]):
    """Starts from a uniform sample and proposes a generation at a time."""

    #: By default 100, or with three or more objectives the size of a simplex lattice: 105 for three.
    population: int | None = None

    objectives: ClassVar[range] = range(2, Algorithm.objectives.stop)

    def __post_init__(self) -> None:
        check_optional_counts(self, population=2)
        whole_number("population", self.population or 2, most=LARGEST_POPULATION)

    def size(self, run: Run) -> int:
        return self.population or default_population(run.n_obj)

    def initial(self, run: Run, rng: Generator) -> Floats:
        missing = self.size(run) - int(_in_cube(run.done).sum())
        return rng.random((min(max(missing, 0), run.budget), run.n_var))


def founders(run: Run) -> Points:
    """The points to start from. Those of a warm start that lie outside the bounds would block the answers."""
    inside = _in_cube(run.done)
    return run.done[inside] if inside.any() else run.done


def _in_cube(points: Points) -> Bools:
    return np.asarray((points.X.min(axis=1) >= -1e-12) & (points.X.max(axis=1) <= 1 + 1e-12))
