"""Sources of new designs that need no map of the problem. Each makes at least `n` designs, best first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.operators.differential import binomial
from parsimo.operators.feasibility import fold_equalities
from parsimo.operators.genetic import offspring, polynomial_mutation
from parsimo.operators.partial_ranking import OBJECTIVE

from ..evidence import features
from ..partial import PARENTS, ranked_trials
from .elites import Frame, directions
from .guided import Surrogate


class Known(NamedTuple):
    """What the sources draw on."""

    elites: Points
    frame: Frame
    #: The elites and the newest successes: what the models learn from.
    points: Points


def genetic(known: Known, n: int, run: Run, rng: Generator) -> Floats:
    return offspring(known.elites.X, rng.integers(len(known.elites), size=n), rng, run.levels)


def centroid(known: Known, n: int, run: Run, rng: Generator) -> Floats:
    """Steps towards the mean of the elites, in which their independent errors cancel."""
    X = known.elites.X
    parents, plus, minus = X[rng.integers(len(X), size=(3, n))]
    steps = rng.uniform(0, 1.2, (n, 1)) * (X.mean(axis=0) - parents) + rng.uniform(0, 0.3, (n, 1)) * (
        plus - minus
    )
    return polynomial_mutation(binomial(parents, parents + steps, 0.95, rng), rng, rate=3 / run.n_var)


def local(known: Known, n: int, run: Run, rng: Generator) -> Floats:
    """Random steps of every size from the designs nearest the front, for landscapes too rugged to model."""
    elites = known.elites
    leaders = directions(run.n_obj).distances(known.frame.apply(elites.F)).argmin(axis=0)
    parents = elites.X[rng.choice(leaders, n)]
    sizes = np.exp(rng.uniform(np.log(0.004), np.log(0.2), (n, 1))) / np.sqrt(run.n_var)
    return polynomial_mutation(
        parents + sizes * rng.normal(size=parents.shape), rng, rate=0.2 / run.n_var, levels=run.levels
    )


def partial(known: Known, n: int, run: Run, rng: Generator) -> Floats:
    """SAPO's step for each of `n` directions, with the distance in that direction as its one objective.

    Each step improves one target alone, that distance or one limit, and so can cross infeasible ground.
    """
    X, towards = known.points.X, directions(run.n_obj)
    model = Surrogate(features(X, run), known.points, known.frame)
    G = fold_equalities(model.limits, run.n_eq)
    broken = np.flatnonzero((G > 0).sum(axis=0) >= 4)
    designs = []
    for row in rng.integers(len(towards.vectors), size=n):
        distances = towards._replace(vectors=towards.vectors[[row]]).distances

        def predict(trials: Floats, _: Ints, distances: Callable[[Floats], Floats] = distances) -> Floats:
            Z, limits = model.predict(features(trials, run))
            return np.hstack([distances(Z), limits])

        target = int(rng.choice(broken)) if len(broken) and rng.random() < 0.5 else OBJECTIVE
        Y = np.hstack([distances(model.Z), model.limits])
        designs.append(ranked_trials(X, Y, target, PARENTS, predict, run, rng)[0])
    return np.array(designs)
