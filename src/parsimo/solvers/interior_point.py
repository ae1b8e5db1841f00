"""A primal-dual interior-point method for small, dense, smooth problems in the box [-1, 1]^D.

Each limit g <= 0 becomes g + s = t, with a logarithmic barrier on s and a quadratic penalty on t. Both then
have a closed form, which leaves one smooth merit function of z alone. It needs no feasible start, and if the
limits cannot be met it ends at their least squared violation. There SLSQP runs to its iteration limit, and at
D = 100 each of its iterations costs more than a Newton step here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from parsimo.core.arrays import Floats

BACKTRACKS = 12
FIRST_BARRIER, LAST_BARRIER = 1e-2, 1e-8
#: No step covers more than this share of the way to a bound.
REACH = 0.99
#: With slopes of about 1, a multiplier this large means that the limits cannot be met.
HOPELESS = 1e3


class Iterate(NamedTuple):
    z: Floats
    values: Floats
    slopes: Floats
    slacks: Floats  # of the limits, the lower bounds and the upper bounds
    merit: float


def interior_point(
    evaluate: Callable[[Floats], tuple[Floats, Floats]],
    hessian: Callable[[Floats, Floats], Floats],
    start: Floats,
    iterations: int,
) -> tuple[Floats, Floats]:
    """A local minimum of f subject to g <= 0, with its multipliers, for functions whose slopes are about 1.

    `evaluate(z)` gives the values of f and then the g, and their gradients as rows. `hessian(z, multipliers)`
    gives the second derivatives of f + multipliers . g.
    """
    z, mu, shift = start.clip(-REACH, REACH), FIRST_BARRIER, 0.0
    at = _iterate(z, *evaluate(z), mu)
    m = len(at.values) - 1
    limits, lower, upper = slice(m), slice(m, m + len(z)), slice(m + len(z), None)
    duals = mu / at.slacks
    for _ in range(iterations):
        J, pulls, stiffness = at.slopes[1:], mu / at.slacks, duals / at.slacks
        stiffness[limits] /= 1 + mu * stiffness[limits]
        gradient = at.slopes[0] + pulls[limits] @ J - pulls[lower] + pulls[upper]
        curvature = hessian(at.z, duals[limits]) + (J.T * stiffness[limits]) @ J
        step, shift = _newton_step(curvature, stiffness[lower] + stiffness[upper], gradient, shift)
        duals = np.maximum(
            pulls + stiffness * np.concatenate([J @ step, -step, step]), 0.1 * np.minimum(duals, pulls)
        )

        low, high = at.z - REACH * at.slacks[lower], at.z + REACH * at.slacks[upper]
        length, promised = 2 / max(2, np.abs(step).max()), 0.0
        for _ in range(BACKTRACKS):
            z = (at.z + length * step).clip(low, high)
            trial = _iterate(z, *evaluate(z), mu)
            if trial.merit < at.merit:
                at, promised = trial, -gradient @ step
                break
            length *= 0.4

        # The barrier falls once a step promises little beside it, or beside the penalty.
        if promised <= mu * (10 + 1e-4 * pulls[limits] @ pulls[limits]):
            if mu <= LAST_BARRIER or (duals[limits] > HOPELESS).any():
                break
            mu = max(min(mu / 10, mu**1.3), LAST_BARRIER)
            at = _iterate(at.z, at.values, at.slopes, mu)
    return at.z, duals[limits]


def _iterate(z: Floats, values: Floats, slopes: Floats, mu: float) -> Iterate:
    g = values[1:]
    larger = (np.abs(g) + np.hypot(g, 2 * mu)) / 2
    s = np.where(g < 0, larger, mu * mu / larger)  # solves s (s + g) = mu^2 without cancellation
    slacks, t = np.concatenate([s, 1 + z, 1 - z]), g + s
    return Iterate(z, values, slopes, slacks, values[0] + t @ t / (2 * mu) - mu * np.log(slacks).sum())


def _newton_step(curvature: Floats, diagonal: Floats, gradient: Floats, shift: float) -> tuple[Floats, float]:
    """The step, and the shift of the diagonal that made the matrix positive definite."""
    diagonal = diagonal + curvature.diagonal()
    shift = shift / 4 if shift > 1e-5 else 0.0
    while shift < 1e30:
        curvature.flat[:: len(diagonal) + 1] = diagonal + shift
        _, step, failed = lapack.dposv(curvature, -gradient)
        if not failed:
            return step, shift
        shift = max(4 * shift, 1e-3)
    return np.zeros_like(gradient), 0.0
