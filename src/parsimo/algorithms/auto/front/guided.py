"""Evolution on an RBF model of every objective and constraint, for when data is plentiful."""

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.distances import distances
from parsimo.models.rbf import fit_rbf
from parsimo.operators.genetic import polynomial_mutation, sbx
from parsimo.operators.reference_vectors import unit_rows

from .elites import Frame, directions, scaled_limits

GENERATIONS, AIMING_STEPS = 8, 4
#: The weight of missing a direction, against the distance along it.
AIM = 6.0
#: The number of designs that are `aimed`, times their variables.
AIMED = 1500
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


def aimed(model: Surrogate, U: Floats, vectors: Floats) -> Floats:
    """Each row of U moved towards the front along its own vector, by Levenberg-Marquardt steps on the model."""
    n, n_axes = U.shape
    # Residuals: the distance along the vector, and AIM times the offset from it.
    weights = AIM * np.eye(vectors.shape[1]) + (1 - AIM) * vectors[:, :, None] * vectors[:, None]
    damping, residuals = np.full((n, 1, 1), 3.0), model.predict(U)[0][:, None] @ weights
    for _ in range(AIMING_STEPS):
        nudged = model.predict((U[:, None] + 1e-4 * np.eye(n_axes)).reshape(-1, n_axes))[0]
        slopes = (nudged.reshape(n, n_axes, -1) @ weights - residuals) / 1e-4
        downhill = -np.vecdot(slopes, residuals)
        free = np.where(downhill > 0, U < 1, U > 0)
        slopes *= free[..., None]
        curvature = slopes @ slopes.mT
        curvature += (damping + 1e-9 * curvature.max(axis=(1, 2), keepdims=True)) * np.eye(n_axes)
        trials = (U + np.linalg.solve(curvature, (downhill * free)[..., None])[..., 0].clip(-0.3, 0.3)).clip(
            0, 1
        )
        reached = model.predict(trials)[0][:, None] @ weights
        better = np.vecdot(reached, reached) < np.vecdot(residuals, residuals)
        U, residuals = np.where(better, trials, U), np.where(better[..., None], reached, residuals)
        damping *= np.where(better, 0.4, 6.0)[..., None]
    return U


def guided(U: Floats, points: Points, frame: Frame, rng: Generator) -> Floats:
    """New rows like those of U, the model's inputs for `points`. Those that fill the widest gaps come first."""
    model, towards = Surrogate(U, points, frame), directions(points.F.shape[1])
    if rng.random() < 0.3:  # the fixed directions miss parts of a front that is not a simplex
        jolts = rng.normal(size=towards.vectors.shape) * towards.gamma[:, None] / np.sqrt(points.F.shape[1])
        towards = towards._replace(vectors=unit_rows((towards.vectors + jolts / 2).clip(1e-6)))
    Z, violation, new = model.Z, model.limits.clip(0).sum(axis=1), np.zeros(len(U), bool)
    for generation in range(GENERATIONS + 2):
        keep = np.union1d(towards.winners(Z, violation), towards.corners(Z))
        U, Z, violation, new = U[keep], Z[keep], violation[keep], new[keep]
        if generation > GENERATIONS:
            break
        if generation < GENERATIONS:
            children = varied(U, max(len(towards.vectors), 200), rng)
        else:
            rows = rng.permutation(len(towards.vectors))[: AIMED // U.shape[1]]
            starts = np.append(towards.distances(Z).argmin(axis=0)[rows], towards.corners(Z))
            children = aimed(model, U[starts], np.vstack([towards.vectors[rows], np.eye(Z.shape[1])]))
        objectives, limits = model.predict(children)
        U, Z = np.vstack([U, children]), np.vstack([Z, abs(objectives)])
        violation = np.append(violation, limits.clip(0).sum(axis=1))
        new = np.append(new, np.ones(len(children), bool))
    if not new.any():
        return U[new]
    novelty = distances(Z[new], model.Z).min(axis=1) * rng.uniform(0.3, 1, new.sum())
    return U[new][np.lexsort((-novelty, violation[new]))]
