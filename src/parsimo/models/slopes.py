"""The slopes of a smooth function at one point, from whatever other points a search has left around it."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from parsimo.core.arrays import Floats

#: The distances over which a slope may change by as much as itself, and the noise in units of distance.
_LENGTHS = (0.01, 0.04, 0.15, 0.6, 2.5, 100.0)
_NOISES = (1e-14, 1e-11, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1)
_NUGGET = 1e-8


class Slopes(NamedTuple):
    #: One row an output, and one column an axis.
    jacobian: Floats
    #: The expected squared length of the error in `jacobian @ v` is `v @ doubt @ v`.
    doubt: Floats


def estimate_slopes(steps: Floats, changes: Floats) -> Slopes | None:
    """`changes` are those of the outputs over `steps`, one row each. None if the steps do not span the axes.

    This is generalized least squares, in which the higher terms of Taylor's series are errors that nearby
    points share. Their size, and that of the noise, are those of the highest restricted likelihood.
    """
    n, n_var = steps.shape
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    if n <= n_var or np.linalg.matrix_rank(steps / lengths, tol=1e-7) < n_var:
        return None
    # The likelihood reads the outputs only through their products, so n columns can stand for thousands.
    few = np.transpose(np.linalg.qr(changes.T, mode="r")) if changes.shape[1] > n else changes
    products, best = steps @ steps.T, None
    for length, noise in product(_LENGTHS, _NOISES):
        near = products / length**2
        covariance = length**2 * (near**2 + near**3 + np.diag(near.diagonal() ** 4)) + noise**2 * (
            np.eye(n) + 1
        )
        scale = np.sqrt(covariance.diagonal())[:, None]
        factor = np.linalg.cholesky(covariance / scale / scale.T + _NUGGET * np.eye(n))
        whitened = solve_triangular(factor, np.hstack([steps, few]) / scale, lower=True)
        basis, triangle = np.linalg.qr(whitened[:, :n_var])
        misfit = whitened[:, n_var:] - basis @ (basis.T @ whitened[:, n_var:])
        variance = max((misfit**2).sum() / (n - n_var), 1e-300)
        volume = (
            np.log(scale).sum() + np.log(factor.diagonal()).sum() + np.log(abs(triangle.diagonal())).sum()
        )
        cost = (n - n_var) * np.log(variance) + 2 * volume
        if best is None or cost < best[0]:
            best = cost, scale, factor, basis, triangle, variance
    assert best
    _, scale, factor, basis, triangle, variance = best
    inverse = np.linalg.inv(triangle)
    weights = solve_triangular(factor, basis @ inverse.T, lower=True, trans="T") / scale
    return Slopes(changes.T @ weights, variance * inverse @ inverse.T)
