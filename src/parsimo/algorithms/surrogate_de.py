"""What SAPO and its rivals share: the initial design, the models' outputs and the choice among trials."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Run, State
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.models.rbf import RBF, fit_rbf
from parsimo.operators.sampling import latin_hypercube

#: A DE/rand/1 trial needs a parent and three others.
FEWEST_PARENTS = 4


class SurrogateDE(Algorithm[State]):
    """Differential evolution on one objective, with an RBF model of f and of each constraint."""

    objectives: ClassVar[range] = range(1, 2)

    def design_size(self, run: Run) -> int:
        """The SAPO paper's 100 points (200 at D = 100), cut down to a third of a small budget."""
        return min(max(100, 2 * run.n_var), max(run.n_var + 2, run.budget // 3))

    def initial(self, run: Run, rng: Generator) -> Floats:
        return latin_hypercube(min(self.design_size(run) - len(run.done), run.budget), run.n_var, rng)

    def points_to_start(self, run: Run) -> int:
        return FEWEST_PARENTS


def outputs(points: Points, rows: Ints | slice = slice(None)) -> Floats:
    """f, then the constraints: the columns of every model here."""
    return np.concatenate([points.F[rows], points.G[rows]], axis=1)


def fit(points: Points, rows: Ints | slice = slice(None)) -> RBF:
    return fit_rbf(points.X[rows], outputs(points, rows))


def as_evaluated(trials: Floats, run: Run) -> Floats:
    """Round integers and choices, so that a model judges the design that would be paid for."""
    return run.snap(trials) if run.levels.any() else trials


def fresh_trials(trials: Floats, order: Ints, run: Run) -> Iterator[Floats]:
    """The trials that the study would accept, in `order`."""
    for rows in (order[:1], order[1:8], order[8:]):  # nearly always the very first will do
        if len(rows):
            yield from trials[rows[run.fresh(trials[rows])]]
