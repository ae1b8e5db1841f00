"""The best step of quadratic models inside a box. SLSQP would take a hundred times as long at 100 variables."""

import numpy as np
from scipy.linalg import lapack

from parsimo.core.arrays import Floats
from parsimo.models.quadratics import Quadratics

from .subproblem import PRICE, Solution

_LENGTHS = np.append(0.6 ** np.arange(16), [1.6, 2.5, 4.0, 1e-4, 1e-5, 0.0])[:, None]
_ITERATIONS = 70
_FINEST = 1e-9


def solve_quadratics(model: Quadratics, low: Floats, high: Floats) -> Solution:
    """Minimize the first output, with the others at or below 0 as far as the box allows.

    It is Newton's method on a logarithmic barrier, in which each limit may be broken at `PRICE`. An axis with
    `low == high` stays fixed.
    """
    free = low < high
    if not free.any():
        return Solution(low, np.zeros(len(model.value) - 1))
    width = (high - low)[free]
    reach = model.reach(np.maximum(-low, high))
    scale = 1 / np.where(reach > 1e-200, reach, 1)
    model = model.pick(np.arange(len(scale)), scale)
    model = model._replace(value=np.append(0, model.value[1:].clip(-1e3, 1e3)))
    x = np.zeros(len(low)).clip(low + (high - low) / 100, high - (high - low) / 100)
    values = model.predict(x[None])[0]
    mu = curved_at = 0.1 / len(width)
    damping = 0.0

    for _ in range(_ITERATIONS):
        jacobian = (model.gradient + model.bend(x))[:, free]
        below, above = (x - low)[free], (high - x)[free]
        multipliers = mu / _slacks(values[1:], mu)[0]
        gradient = jacobian[0] + multipliers @ jacobian[1:] - mu / below + mu / above
        # Just after mu falls, the curvature of the barrier before it leads to the new centre.
        spare, excess = _slacks(values[1:], curved_at)
        stiffness = curved_at / (spare**2 + excess**2)
        matrix = model.hessian(np.append(1, curved_at / spare))
        if not free.all():
            matrix = matrix[np.ix_(free, free)]
        matrix += (jacobian[1:].T * stiffness) @ jacobian[1:]
        factor, damping = _factor(matrix, curved_at * (1 / below**2 + 1 / above**2), width, damping)
        if factor is None:  # rounding has drowned the curvature, so x is as good as it gets
            break

        # The arc bends with the limits, so that it can follow a curved one.
        step, turn = np.zeros((2, len(x)))
        step[free] = -lapack.dpotrs(factor, gradient)[0]
        turn[free] = -lapack.dpotrs(factor, (stiffness * (model.bend(step)[1:] @ step) / 2) @ jacobian[1:])[0]
        multipliers = (multipliers + stiffness * (jacobian[1:] @ step[free])).clip(0, PRICE)
        lengths = _LENGTHS * min(1, 0.98 / max((step[free] / above).max(), (-step[free] / below).max(), 1e-9))
        arc = (x + lengths * step + lengths**2 * turn).clip(low + (x - low) / 100, high - (high - x) / 100)
        outputs = model.predict(arc)
        spare, excess = _slacks(outputs[:, 1:], mu)
        room = np.log(((arc - low) * (high - arc))[:, free] + 1e-300).sum(axis=1) + np.log(
            spare * excess
        ).sum(axis=1)
        merits = outputs[:, 0] + PRICE * excess.sum(axis=1) - mu * room
        best = np.argmin(merits)
        x, values, curved_at = arc[best], outputs[best], mu
        if merits[-1] - merits[best] < mu * len(width) / 4:
            if mu * len(width) < _FINEST + 1e-5 * abs(values[0]):
                break
            mu /= 8

    x = np.where(x - low < 1e-5 * (high - low), low, np.where(high - x < 1e-5 * (high - low), high, x))
    return Solution(x, multipliers * scale[1:] / scale[0])


def _slacks(values: Floats, mu: float) -> tuple[Floats, Floats]:
    """The best `spare` and `excess`, both positive, with `excess - spare` equal to each limit's value."""
    size = abs(values) * PRICE
    small = mu / PRICE * (1 + 2 * mu / (np.hypot(size, 2 * mu) + size))
    return small + np.maximum(-values, 0), small + np.maximum(values, 0)


def _factor(matrix: Floats, diagonal: Floats, width: Floats, damping: float) -> tuple[Floats | None, float]:
    """The Cholesky factor, with about the least damping that gives one, if any does."""
    own = matrix.diagonal() + diagonal
    damping = damping / 8 if damping > 1e-6 else 0.0
    while damping < 1e30:
        np.fill_diagonal(matrix, own + damping / width**2)
        factor, failed = lapack.dpotrf(matrix.T)
        if not failed:
            return factor, damping
        damping = max(damping * 8, 1e-4)
    return None, damping
