"""Optimize on an RBF model of f and the constraints, by SLSQP with analytic gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parsimo.core.arrays import Floats

from .rbf import RBF

ITERATIONS = 300
#: SLSQP stops on a predicted limit and not inside it, so limits are moved in by this share of their range.
MARGIN = 1e-6
#: SLSQP's tolerance, in units of half an output's range.
TOLERANCE = 1e-6
NARROWEST = 2e-8

Objective = Callable[[Floats], tuple[float, Floats]]


def bounding_box(X: Floats) -> tuple[Floats, Floats]:
    """The smallest box around the rows of X, never quite flat, cut to the unit cube."""
    low, high = X.min(axis=0).clip(0, 1), X.max(axis=0).clip(0, 1)
    widening = np.maximum(NARROWEST - (high - low), 0) / 2
    return (low - widening).clip(0, 1), (high + widening).clip(0, 1)


class ModelSolve:
    """A model (f, then the columns of G) within the box around `region`, which is mapped to [-1, 1]."""

    def __init__(self, model: RBF, region: Floats, n_eq: int = 0) -> None:
        low, high = bounding_box(region)
        self.model, self.middle, self.radius = model, (low + high) / 2, (high - low) / 2
        middle, half_range, _ = model.outputs
        self.units = np.where(half_range > 0, half_range, 1.0)
        margins = 2 * MARGIN * half_range[1:]
        if n_eq:  # the two margins of an equality must leave room between them
            tolerances = -(middle[-2 * n_eq : -n_eq] + middle[-n_eq:]) / 2
            margins[-2 * n_eq :] = np.minimum(margins[-2 * n_eq :], np.tile(tolerances / 2, 2))
        self.margins = margins / self.units[1:]
        self._last: tuple[bytes, Floats, Floats] = (b"", np.empty(0), np.empty(0))

    def minimum(self, start: Floats) -> Floats:
        """The least predicted f that meets the predicted limits, or the nearest that the solver came."""

        def objective(z: Floats) -> tuple[float, Floats]:
            values, slopes = self._predict(z)
            return values[0], slopes[0]

        return self._outside(self._constrained(objective, self._inside(start)))

    def repair(self, x: Floats) -> Floats:
        """The predicted feasible point nearest to `x`, or else one of least squared violation."""
        start = self._inside(x)
        metric = (self.radius / self.radius.max()) ** 2

        def distance(z: Floats) -> tuple[float, Floats]:
            slope = metric * (z - start)
            return slope @ (z - start) / 2, slope

        z = self._constrained(distance, start)
        if self._violation(z) > 0:
            shares = (self.units[1:] / self.units[1:].max()) ** 2

            def squared_violation(z: Floats) -> tuple[float, Floats]:
                values, slopes = self._predict(z)
                excess = np.maximum(values[1:] + self.margins, 0)
                return shares @ excess**2 / 2, (shares * excess) @ slopes[1:]

            z = _slsqp(squared_violation, z, []).x
        return self._outside(z)

    def _constrained(self, objective: Objective, start: Floats) -> Floats:
        visited = []

        def watched(z: Floats) -> tuple[float, Floats]:
            value, slope = objective(z)
            visited.append((self._violation(z), value, z.copy()))
            return value, slope

        limits = {
            "type": "ineq",
            "fun": lambda z: -self._predict(z)[0][1:] - self.margins,
            "jac": lambda z: -self._predict(z)[1][1:],
        }
        solution = _slsqp(watched, start, [limits] if len(self.margins) else [])
        return solution.x if solution.success else min(visited, key=lambda visit: visit[:2])[2]

    def _predict(self, z: Floats) -> tuple[Floats, Floats]:
        """Values and gradients in the solver's units. It asks for them four times at each point."""
        key = z.tobytes()
        if key != self._last[0]:
            values, slopes = self.model.value_and_gradient(self.middle + self.radius * z)
            self._last = key, values / self.units, slopes * self.radius / self.units[:, None]
        return self._last[1:]

    def _violation(self, z: Floats) -> float:
        return float(np.maximum(self._predict(z)[0][1:], 0) @ self.units[1:])

    def _inside(self, x: Floats) -> Floats:
        return ((x - self.middle) / self.radius).clip(-1, 1)

    def _outside(self, z: Floats) -> Floats:
        return (self.middle + self.radius * z.clip(-1, 1)).clip(0, 1)


def _slsqp(objective: Objective, start: Floats, constraints: list[Any]) -> Any:
    from scipy.optimize import Bounds, minimize

    return minimize(
        objective,
        start,
        jac=True,
        method="SLSQP",
        bounds=Bounds(-1, 1),
        constraints=constraints,
        options={"maxiter": ITERATIONS, "ftol": TOLERANCE},
    )
