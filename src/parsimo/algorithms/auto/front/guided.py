"""Evolution on an RBF model of every objective and constraint, for when data is plentiful."""

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.distances import distances
from parsimo.models.rbf import fit_rbf
from parsimo.operators.genetic import polynomial_mutation, sbx

from .elites import Directions, Frame, directions, scaled_limits

GENERATIONS = 12
#: Smooths just enough to survive near repeats.
RIDGE = 1e-7


class Surrogate:
    """Predicts objectives in the units of `frame`, and limits that hold at or below 0."""

    def __init__(self, U: Floats, points: Points, frame: Frame) -> None:
        self._n_obj = points.F.shape[1]
        self.Z, self.limits = frame.apply(points.F), scaled_limits(points.G)
        # Designs far behind the front would otherwise set the model's shape near it.
        self._model = fit_rbf(U, np.hstack([np.arcsinh(self.Z / 2), self.limits]), RIDGE)

    def predict(self, U: Floats) -> tuple[Floats, Floats]:
        Y = self._model.predict(U)
        return 2 * np.sinh(Y[:, : self._n_obj].clip(-50, 50)), Y[:, self._n_obj :]


def varied(U: Floats, n: int, rng: Generator) -> Floats:
    """`n` children of the rows of U: half by crossover, half by differential steps of every size."""
    first, plus, minus = U[rng.integers(len(U), size=(3, n))]
    crossed = n // 4
    children = first + np.exp(rng.uniform(np.log(0.01), np.log(0.6), (n, 1))) * (plus - minus)
    children[: 2 * crossed] = sbx(first[:crossed], plus[:crossed], rng)
    return polynomial_mutation(children, rng, rate=0.5 / U.shape[1])


def guided(U: Floats, points: Points, frame: Frame, rng: Generator) -> Floats:
    """New rows like those of U, the model's inputs for `points`. Those that fill the widest gaps come first."""
    model, towards = Surrogate(U, points, frame), directions(points.F.shape[1])
    if rng.random() < 0.3:  # the fixed directions miss parts of a front that is not a simplex
        jolts = rng.normal(size=towards.vectors.shape) * towards.gamma[:, None] / np.sqrt(points.F.shape[1])
        towards = Directions((Directions.of((towards.vectors + jolts / 2).clip(1e-6))).vectors, towards.gamma)
    Z, violation, new = model.Z, model.limits.clip(0).sum(axis=1), np.zeros(len(U), bool)
    for generation in range(GENERATIONS + 1):
        keep = towards.winners(Z, violation)
        U, Z, violation, new = U[keep], Z[keep], violation[keep], new[keep]
        if generation < GENERATIONS:
            children = varied(U, max(len(towards.vectors), 200), rng)
            objectives, limits = model.predict(children)
            U, Z = np.vstack([U, children]), np.vstack([Z, abs(objectives)])
            violation = np.append(violation, limits.clip(0).sum(axis=1))
            new = np.append(new, np.ones(len(children), bool))
    if not new.any():
        return U[new]
    novelty = distances(Z[new], model.Z).min(axis=1) * rng.uniform(0.3, 1, new.sum())
    return U[new][np.lexsort((-novelty, violation[new]))]
