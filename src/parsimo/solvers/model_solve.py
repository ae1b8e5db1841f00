"""Optimize on an RBF model of f and the constraints, within a box."""

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.models.rbf import RBF

from .interior_point import interior_point

#: Limits are moved in by this share of the box's radius, so that a solution is inside them and not on them.
MARGIN = 1e-6
NARROWEST = 2e-8
#: Newton steps. About 20 are usual.
ITERATIONS = 60


def bounding_box(X: Floats) -> tuple[Floats, Floats]:
    """The smallest box around the rows of X, never quite flat, cut to the unit cube."""
    low, high = X.min(axis=0).clip(0, 1), X.max(axis=0).clip(0, 1)
    widening = np.maximum(NARROWEST - (high - low), 0) / 2
    return (low - widening).clip(0, 1), (high + widening).clip(0, 1)


class ModelSolve:
    """A model (f, then the columns of G) within the box around `region`."""

    def __init__(self, model: RBF, region: Floats) -> None:
        low, high = bounding_box(region)
        self.model, self.middle, self.radius = model, (low + high) / 2, (high - low) / 2

    def minimum(self, start: Floats, iterations: int = ITERATIONS) -> Floats:
        """A local minimum of f among the points that meet the limits, or else of the squared violation."""
        return self._solve(start, iterations, stay_near=False)

    def repair(self, x: Floats) -> Floats:
        """As `minimum`, with the squared distance from `x` in place of f."""
        return self._solve(x, ITERATIONS, stay_near=True)

    def _solve(self, x: Floats, iterations: int, stay_near: bool) -> Floats:
        """The solver sees the box as [-1, 1]^D, and each output in units of its slope at the start."""
        model, middle, radius = self.model, self.middle, self.radius
        start = ((x - middle) / radius).clip(-1, 1)
        steepness = np.abs(model.value_and_gradient(x)[1] * radius).max(axis=1)
        units = np.maximum(steepness, 1e-6 * model.outputs.half_range)
        per_unit = 1 / np.where(units > 1e-300, units, 1.0)
        margins = np.append(0, np.full(len(units) - 1, MARGIN))
        stretch, areas = np.outer(per_unit, radius), np.outer(radius, radius)
        metric = (radius / radius.max()) ** 2

        def evaluate(z: Floats) -> tuple[Floats, Floats]:
            values, slopes = model.value_and_gradient(middle + radius * z)
            values, slopes = values * per_unit + margins, slopes * stretch
            if stay_near:
                slopes[0] = metric * (z - start)
                values[0] = slopes[0] @ (z - start) / 2
            return values, slopes

        def hessian(z: Floats, multipliers: Floats) -> Floats:
            shares = np.concatenate([[0.0 if stay_near else 1.0], multipliers]) * per_unit
            curvature = model.hessian(middle + radius * z, shares) * areas
            return curvature + np.diag(metric) if stay_near else curvature

        return (middle + radius * interior_point(evaluate, hessian, start, iterations)[0]).clip(0, 1)
