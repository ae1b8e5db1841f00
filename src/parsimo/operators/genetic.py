"""Real-coded genetic variation in the unit cube (Deb and Agrawal, 1995; Deb and Goyal, 1996)."""

from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from parsimo.core.arrays import Floats, Ints

#: The distribution index of both operators: the larger, the nearer a child stays to its parent.
INDEX = 20.0
_QUANTILES = 1 << 14
#: How many values are crossed at once, so that they stay in the cache.
_BLOCK = 1 << 14


def offspring(X: Floats, parents: Ints, rng: Generator, levels: Ints | None = None) -> Floats:
    """One child for each row of X named in `parents`, by crossover and then mutation."""
    children = X.take(np.append(parents, parents[: len(parents) % 2]), axis=0)
    _cross(children[: len(children) // 2], children[len(children) // 2 :], rng, INDEX)
    return _mutate(children.clip(0, 1, out=children)[: len(parents)], rng, None, INDEX, levels)


def sbx(first: Floats, second: Floats, rng: Generator, index: float = INDEX) -> Floats:
    """Simulated binary crossover: two unclipped children for each pair of rows, those of `first` on top."""
    children = np.concatenate([first, second])
    _cross(children[: len(first)], children[len(first) :], rng, index)
    return children


def polynomial_mutation(
    X: Floats, rng: Generator, rate: float | None = None, index: float = INDEX, levels: Ints | None = None
) -> Floats:
    """A clipped copy of X in which each value moves with probability `rate` (by default, one in a row).

    On an axis with few `levels` a move spans at least one of them, or rounding would undo it.
    """
    return _mutate(np.ascontiguousarray(X.clip(0, 1)), rng, rate, index, levels)


def _cross(first: Floats, second: Floats, rng: Generator, index: float) -> None:
    rows = max(_BLOCK // first.shape[1], 1)
    for start in range(0, len(first), rows):
        one, other = first[start : start + rows], second[start : start + rows]
        step = other - one
        step *= _shares(index).take(_random_quantiles(step.size, rng)).reshape(step.shape)
        one += step
        other -= step


def _random_quantiles(n: int, rng: Generator) -> NDArray[np.uint16]:
    """Halves of 32-bit draws, which NumPy makes four times as fast as 16-bit ones."""
    halves = rng.integers(1 << 32, size=(n + 1) // 2, dtype=np.uint32).view(np.uint16)
    return halves[:n] // ((1 << 16) // _QUANTILES)


@cache
def _shares(index: float) -> Floats:
    """Equally likely values of (1 - beta) / 2, which is how far a child moves towards its other parent.

    Looking a quantile up is far cheaper than raising a fresh random number to a power.
    """
    u = (np.arange(_QUANTILES // 8) + 0.5) / (_QUANTILES // 8)
    spread = np.concatenate([u, 1 / u]) ** (1 / (index + 1))
    beta = np.concatenate([spread, -spread, np.ones(_QUANTILES // 2)])  # half the variables do not cross
    return (1 - beta) / 2


def _mutate(X: Floats, rng: Generator, rate: float | None, index: float, levels: Ints | None) -> Floats:
    """In place. Only the values that move cost anything."""
    n_var = X.shape[1]
    count = rng.binomial(X.size, 1 / n_var if rate is None else min(rate, 1.0))
    places = rng.choice(X.size, count, replace=False, shuffle=False)
    x, signed = X.take(places), rng.uniform(-1, 1, count)
    # The published formula, with both of its branches as one: `behind` is the distance to the other bound.
    behind, u = abs(x - (signed < 0)), abs(signed)
    step = 1 - (u + (1 - u) * behind ** (index + 1)) ** (1 / (index + 1))
    if levels is not None and levels.any():
        level_count = levels[places % n_var]
        step = np.maximum(step, (level_count > 0) / np.maximum(level_count, 1))
    X.put(places, (x + np.copysign(step, signed)).clip(0, 1))
    return X
