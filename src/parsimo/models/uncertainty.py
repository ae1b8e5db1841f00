"""GLoSADE's measure of how little a cubic RBF knows about a point."""

import numpy as np

from parsimo.core.arrays import Floats

from .distances import dual, lift, nearest
from .rbf import BLOCK, Scaling, cubic

#: Added to the kernel's diagonal, so that repeated neighbours do not make it singular.
RIDGE = 1e-12


def uncertainty(at: Floats, X: Floats, neighbours: int) -> Floats:
    """|p' P^-1 p| for each row of `at`, on its nearest rows of X scaled to [-1, 1] by their extremes.

    P is the kernel among those neighbours, and p the kernel between them and the point.
    """
    near = nearest(at, X, neighbours)
    k = near.shape[1]
    scores = np.empty(len(at))
    rows = max(BLOCK // k**2, 1)
    for start in range(0, len(at), rows):
        block = slice(start, start + rows)
        # The points lead and the batch comes second, which makes the extremes fast.
        points = np.concatenate([X[near[block].T], at[None, block]])
        flat = points.reshape(k + 1, -1)
        lifted = lift(Scaling.of(flat[:k]).apply(flat).reshape(points.shape).swapaxes(0, 1))
        kernel = cubic(lifted, dual(lifted[:, :k]))
        kernel[:, np.arange(k), np.arange(k)] = RIDGE
        p = kernel[:, k]
        scores[block] = np.vecdot(p, np.linalg.solve(kernel[:, :k].mT, p[..., None])[..., 0])
    return np.abs(scores)
