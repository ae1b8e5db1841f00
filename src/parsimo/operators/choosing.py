"""Help in choosing from a front. Objectives are minimized, and their units and offsets do not matter."""

import numpy as np
from numpy.typing import ArrayLike

from parsimo.core.arrays import Floats, Ints
from parsimo.core.errors import InputError, whole_number

#: A knee's worst objective is at most this many times that of the most balanced row.
LOPSIDED = 1.6


def range_normalized(F: Floats) -> Floats:
    """Each objective from 0 at its best to 1 at its worst. A constant one is 0."""
    span = np.ptp(F, axis=0)
    return np.asarray((F - F.min(axis=0)) / np.where(span > 0, span, 1.0))


def farthest_first(Z: Floats, k: int, chosen: ArrayLike) -> Ints:
    """Extend `chosen` to `k` rows of Z, each the farthest from those before it."""
    picks = np.asarray(chosen, dtype=np.intp).tolist()[:k]
    gap = np.full(len(Z), np.inf)
    for turn in range(min(k, len(Z))):
        if turn == len(picks):
            picks.append(int(gap.argmax()))
        np.minimum(gap, np.square(Z - Z[picks[turn]]).sum(axis=1), out=gap)
        gap[picks[turn]] = -1.0
    return np.array(picks, dtype=np.intp)


def spread(F: Floats, k: int) -> Ints:
    """`k` well-spread rows, or all if there are fewer.

    The best row for each objective comes first, so that the subset spans the front. A single row is the knee.
    """
    k = whole_number("The number of designs", k)
    if not len(F):
        return np.empty(0, dtype=np.intp)
    if k == 1:
        return np.array([knee(F)], dtype=np.intp)
    Z = range_normalized(F)
    ends = [int(np.lexsort((Z.sum(axis=1), column))[0]) for column in Z.T]
    return farthest_first(Z, k, list(dict.fromkeys(ends)))


def knee(F: Floats) -> int:
    """The row at which the front bulges most towards the ideal point.

    A flat or concave front has no bulge, and gives its most balanced row.
    """
    Z = range_normalized(F)
    total = Z.sum(axis=1)
    bulge, balanced = int(total.argmin()), weighted(F, np.ones(F.shape[1]))
    # A stray row can stretch the ranges until a corner of a concave front looks like a bulge.
    convex = total[balanced] < 1 - 1e-9 and Z[bulge].max() <= LOPSIDED * Z[balanced].max()
    return bulge if convex else balanced


def weighted(F: Floats, weights: ArrayLike) -> int:
    """The row whose largest weighted shortfall from the best values is least.

    Unlike a weighted sum, this (Chebyshev) rule can pick from the concave parts of a front.
    """
    w = np.asarray(weights, dtype=float)
    if w.shape != F.shape[1:] or not np.isfinite(w).all() or (w < 0).any() or not w.any():
        raise InputError(
            f"Cannot weigh {F.shape[1]} objectives by {w.tolist()}. "
            "Give each a weight of 0 or more, and at least one a weight above 0."
        )
    Z = range_normalized(F)
    return int(np.lexsort((Z.sum(axis=1), Z @ w, (Z * w).max(axis=1)))[0])
