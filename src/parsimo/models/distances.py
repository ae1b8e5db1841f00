"""Pairwise distances as one matrix product: |a - b|^2 = (a, |a|^2, 1) . (-2b, 1, |b|^2)."""

import numpy as np

from parsimo.core.arrays import Floats, Ints


def lift(A: Floats) -> Floats:
    """Each row a as (a, |a|^2, 1). Leading axes are batches."""
    lifted = np.empty((*A.shape[:-1], A.shape[-1] + 2), A.dtype)
    lifted[..., :-2] = A
    lifted[..., -2] = np.vecdot(A, A)
    lifted[..., -1] = 1
    return lifted


def dual(lifted: Floats) -> Floats:
    """The rows whose products with lifted points are squared distances, give or take rounding."""
    rows = -2 * lifted
    rows[..., -2] = 1
    rows[..., -1] = lifted[..., -2]
    return rows


def squared_distances(A: Floats, B: Floats) -> Floats:
    """One row for each point of A, one column for each point of B.

    Distances below about 1e-8 of the spread of A are lost to rounding.
    """
    origin = A[0] if len(A) else 0.0  # rounding grows with the distance from the origin
    squares: Floats = lift(A - origin) @ dual(lift(B - origin)).T
    return np.abs(squares, out=squares)


def distances(A: Floats, B: Floats) -> Floats:
    squares = squared_distances(A, B)
    return np.sqrt(squares, out=squares)


def smallest(values: Floats, k: int) -> Ints:
    """The places of the `k` smallest values along the last axis, in no order."""
    if k >= values.shape[-1]:
        return np.broadcast_to(np.arange(values.shape[-1]), values.shape)
    return np.argpartition(values, k, axis=-1)[..., :k]


def nearest(A: Floats, B: Floats, k: int) -> Ints:
    """For each point of A, the rows of its `k` nearest points in B (or all of B), in no order."""
    return smallest(squared_distances(A, B), k)
