"""GLoSADE's measure of how little a cubic RBF knows about a point."""

import numpy as np
from scipy.linalg import lapack

from parsimo.core.arrays import Floats, Ints

from .distances import dual, lift, nearest
from .rbf import BLOCK, Scaling, cubic

SHORTLIST = 6


def uncertainty_order(at: Floats, X: Floats, neighbours: int) -> Ints:
    """The rows of `at`, most uncertain first.

    Each costs a linear system. Single precision ranks them in half the time, and double settles the leaders.
    """
    near = nearest(at, X, neighbours)
    X, at = X - at[0], at - at[0]
    with np.errstate(all="ignore"):
        order = (-uncertainty(at.astype(np.float32), X.astype(np.float32), near)).argsort()
    leaders = order[:SHORTLIST]
    leaders[:] = leaders[(-uncertainty(at[leaders], X, near[leaders])).argsort()]
    return order


def uncertainty(at: Floats, X: Floats, near: Ints) -> Floats:
    """|p' P^-1 p| for each row of `at` and its rows `near` of X, scaled to [-1, 1] by their extremes.

    P is the kernel among those neighbours, and p the kernel between them and the point.
    """
    k = near.shape[1]
    solve = lapack.dgesv if X.dtype == np.float64 else lapack.sgesv
    scores = np.empty(len(at))
    rows = max(2 * BLOCK // k**2, 1)
    for start in range(0, len(at), rows):
        block = slice(start, start + rows)
        # The neighbours lead and the batch comes second, which makes the extremes fast.
        points = np.concatenate([X[near[block].T], at[None, block]])
        flat = points.reshape(k + 1, -1)
        lifted = lift(Scaling.of(flat[:k]).apply(flat).reshape(points.shape).swapaxes(0, 1))
        kernels = cubic(lifted, dual(lifted[:, :k]))
        kernels[:, np.arange(k), np.arange(k)] = 1000 * np.finfo(X.dtype).eps  # in case neighbours repeat
        for row, kernel in enumerate(kernels, start):
            scores[row] = kernel[k] @ solve(kernel[:k].T, kernel[k], overwrite_a=1)[2]
    return np.abs(scores)
