"""Evenly spread points on the unit simplex (Das and Dennis), with Deb and Jain's inner layer."""

from bisect import bisect_right
from functools import cache
from itertools import chain, combinations
from math import comb

import numpy as np

from parsimo.core.arrays import Floats

SMALLEST_COMPONENT = 1e-6
#: Liang, Li and Wan's sizes for 3, 6, 8 and 10 objectives, and ours for the 5 and 15 that they omit.
PAPER_POPULATIONS = {3: 105, 5: 210, 6: 132, 8: 156, 10: 275, 15: 135}


def lattice(n_obj: int, most: int) -> Floats:
    """The largest lattice of at most `most` rows, each summing to 1. It always holds the corners."""
    outer, inner = divisions(n_obj, most)
    points = _layer(n_obj, outer)
    if inner:
        points = np.vstack([points, _layer(n_obj, inner) / 2 + 1 / (2 * n_obj)])
    return np.maximum(points, SMALLEST_COMPONENT)


def lattice_size(n_obj: int, most: int) -> int:
    """The number of rows of `lattice(n_obj, most)`."""
    return sum(_layer_size(n_obj, parts) for parts in divisions(n_obj, most) if parts)


def divisions(n_obj: int, most: int) -> tuple[int, int]:
    """The divisions of the outer and the inner layer; 0 stands for no inner layer."""
    outer = max(_finest(n_obj, most), 1)
    # With fewer divisions than objectives, every point of the outer layer lies on the boundary.
    return outer, _finest(n_obj, most - _layer_size(n_obj, outer)) if outer < n_obj else 0


@cache
def default_population(n_obj: int) -> int:
    """100 for one or two objectives. For more, a lattice size: the paper's, or the first from 100 to 300."""
    if n_obj <= 2:
        return 100
    if n_obj in PAPER_POPULATIONS:
        return PAPER_POPULATIONS[n_obj]
    sizes = [lattice_size(n_obj, most) for most in range(100, 301)]
    return min((size for size in sizes if size >= 100), default=max(sizes))


def _layer_size(n_obj: int, parts: int) -> int:
    return comb(parts + n_obj - 1, n_obj - 1)


def _finest(n_obj: int, most: int) -> int:
    return bisect_right(range(1, most + 1), most, key=lambda parts: _layer_size(n_obj, parts))


def _layer(n_obj: int, parts: int) -> Floats:
    """Stars and bars: each way to place n_obj - 1 bars among `parts` stars is a point."""
    slots = parts + n_obj - 1
    bars = np.fromiter(chain.from_iterable(combinations(range(slots), n_obj - 1)), dtype=np.intp)
    rows = bars.reshape(_layer_size(n_obj, parts), n_obj - 1)
    return np.asarray((np.diff(rows, axis=1, prepend=-1, append=slots) - 1) / parts)
