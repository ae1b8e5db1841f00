"""Real-coded genetic variation in the unit cube (Deb and Agrawal, 1995; Deb and Goyal, 1996)."""

from functools import cache

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Floats, Ints


def sbx(first: Floats, second: Floats, rng: Generator, index: float = 20.0) -> Floats:
    """Simulated binary crossover: two unclipped children for each pair of rows, those of `first` on top."""
    step = second - first
    step *= _sbx_shares(index).take(rng.integers(1 << 16, size=step.shape, dtype=np.uint16))
    children = np.empty((2, *step.shape))
    np.add(first, step, out=children[0])
    np.subtract(second, step, out=children[1])
    return children.reshape(-1, step.shape[1])


@cache
def _sbx_shares(index: float) -> Floats:
    """65,536 equally likely values of (1 - beta) / 2, how far a child moves towards its other parent.

    Looking a quantile up costs a tenth of raising a fresh random number to a power.
    """
    u = (np.arange(1 << 13) + 0.5) / (1 << 13)
    spread = np.concatenate([u, 1 / u]) ** (1 / (index + 1))
    beta = np.concatenate([spread, -spread, np.ones(2 * len(spread))])  # half the variables do not cross
    return (1 - beta) / 2


def polynomial_mutation(
    X: Floats, rng: Generator, rate: float | None = None, index: float = 20.0, levels: Ints | None = None
) -> Floats:
    """A clipped copy of X in which each value moves with probability `rate` (by default, one in a row).

    On an axis with few `levels` a move spans at least one of them, or rounding would undo it.
    """
    mutants = np.ascontiguousarray(X.clip(0, 1))
    n_var = X.shape[1]
    count = rng.binomial(X.size, 1 / n_var if rate is None else min(rate, 1.0))
    places = rng.choice(X.size, count, replace=False, shuffle=False)
    x, u = mutants.take(places), rng.random(count)
    down = u <= 0.5
    u, room = 2 * np.where(down, u, 1 - u), np.where(down, x, 1 - x)
    step = 1 - (u + (1 - u) * (1 - room) ** (index + 1)) ** (1 / (index + 1))
    if levels is not None and levels.any():
        level_count = levels[places % n_var]
        step = np.maximum(step, (level_count > 0) / np.maximum(level_count, 1))
    mutants.put(places, np.where(down, x - step, x + step).clip(0, 1))
    return mutants


def offspring(X: Floats, parents: Ints, rng: Generator, levels: Ints | None = None) -> Floats:
    """One child for each row of X named in `parents`, by crossover and then mutation."""
    pairs = (len(parents) + 1) // 2
    children = sbx(X[parents[:pairs]], X[parents[-pairs:]], rng)[: len(parents)]
    return polynomial_mutation(children, rng, levels=levels)
