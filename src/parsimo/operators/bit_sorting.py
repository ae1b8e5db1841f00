"""Non-dominated sorting of many points with many objectives, 64 comparisons to a machine word.

The points that are no worse than a given one in an objective are a prefix of that objective's order. Held as
bits, the prefixes of all objectives intersect to the point's dominators.
"""

import numpy as np
from numpy.typing import NDArray

from parsimo.core.arrays import Bools, Floats, Ints

#: How many points are tried as dominators at once.
_BLOCK = 512
#: Row k has only its bit k set.
_SINGLE = np.packbits(np.eye(_BLOCK, dtype=bool), axis=1, bitorder="little").view("<u8")


def front_ranks(F: Floats) -> Ints:
    """Each row's front, from 0: one more than the latest front among its dominators."""
    order, own, to_beat = _dominators_first(F)
    ranks = np.zeros(len(F), dtype=np.intp)
    for start in range(0, len(F), _BLOCK):
        block, later = slice(start, start + _BLOCK), slice(start + _BLOCK, None)
        ranks[block] = _settled(ranks[block], _dominators(own[:, block], to_beat[:, block]))
        if start + _BLOCK < len(F):
            worst_first = start + ranks[block].argsort()[::-1]
            first = _first_bits(_dominators(own[:, worst_first], to_beat[:, later]))
            np.maximum(ranks[later], np.append(ranks[worst_first] + 1, 0)[first], out=ranks[later])
    return ranks[order.argsort()]


def undominated(F: Floats) -> Bools:
    """The first front alone, which is quicker: a dominated row is dropped at once."""
    rows, own, to_beat = _dominators_first(F)
    front = np.zeros(len(F), dtype=bool)
    while len(rows):
        left = np.asarray(~_dominators(own[:, :_BLOCK], to_beat).any(axis=1))
        front[rows[:_BLOCK]] = left[:_BLOCK]
        left[:_BLOCK] = False
        rows, own, to_beat = (array.compress(left, axis=-1) for array in (rows, own, to_beat))
    return front


def _dominators_first(F: Floats) -> tuple[Ints, Ints, Ints]:
    """An order of the rows, and two tables in that order with a column for each.

    A row dominates another if its column in the first table is nowhere above the other's in the second.
    """
    places = np.array([_places(column) for column in F.T])
    # A dominator has a smaller sum of places, which an equal row has not.
    sums = _places(places.sum(axis=0))
    order = sums.argsort()
    own, to_beat = (np.vstack([places, last]).take(order, axis=1) for last in (sums + 1, sums))
    return order, own, to_beat


def _places(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _dominators(own: Ints, to_beat: Ints) -> NDArray[np.uint64]:
    """For each column of `to_beat`, a bit for each column of `own` that is nowhere above it."""
    bits = np.full((to_beat.shape[1], _SINGLE.shape[1]), ~np.uint64(0))
    prefixes = np.zeros((own.shape[1] + 1, _SINGLE.shape[1]), np.uint64)
    for places, limits in zip(own, to_beat, strict=True):
        order = places.argsort()
        np.bitwise_or.accumulate(_SINGLE.take(order, axis=0), out=prefixes[1:])
        at_or_below = np.bincount(places).cumsum()
        bits &= prefixes.take(at_or_below.take(limits, mode="clip"), axis=0)
    return bits


def _settled(least: Ints, dominators: NDArray[np.uint64]) -> list[int]:
    """The ranks within a block, given the least that earlier blocks allow. Dominators come first in it."""
    ranks: list[int] = least.tolist()
    fronts = [0] * (max(ranks) + 1)  # the bits of each front's members so far
    for k, words in enumerate(dominators.astype("<u8")):
        if bits := int.from_bytes(words, "little"):
            latest = next(rank for rank in reversed(range(len(fronts))) if fronts[rank] & bits)
            ranks[k] = max(ranks[k], latest + 1)
            fronts += [0] * (ranks[k] == len(fronts))
        fronts[ranks[k]] |= 1 << k
    return ranks


def _first_bits(bits: NDArray[np.uint64]) -> Ints:
    """The place of each row's first set bit, or -1."""
    index = (bits != 0).argmax(axis=1)
    word = bits[np.arange(len(bits)), index]
    return np.where(word, 64 * index + np.bitwise_count(~word & (word - 1)), -1)
