"""Differential evolution on whole populations. `scale` and `rate` are numbers, or one row a trial."""

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Floats, Ints


def partners(members: Ints, size: int, count: int, rng: Generator) -> Ints:
    """(count, members): for each member, random rows below `size` that differ from it and from each other.

    A population too small for that gives repeats.
    """
    if size <= count:
        return rng.integers(size, size=(count, len(members)))
    # Draw ranks among the rows still free, then undo the removals, last first.
    free = np.arange(size - 1, size - 1 - count, -1)[:, None]
    picks = (rng.random((count, len(members))) * free).astype(np.intp)
    for k in range(count - 1, 0, -1):
        picks[k:] += picks[k:] >= picks[k - 1]
    picks += picks >= members
    return picks


def displaced(base: Floats, X: Floats, plus: Ints, minus: Ints, scale: float | Floats) -> Floats:
    """base + scale (X[plus] - X[minus]), the step from which every DE mutation is built."""
    mutants = X.take(plus, axis=0)
    mutants -= X.take(minus, axis=0)
    mutants *= scale
    mutants += base
    return mutants


def rand_1(X: Floats, members: Ints, scale: float | Floats, rng: Generator) -> Floats:
    """DE/rand/1: one mutant for each entry of `members`, which are rows of X."""
    base, plus, minus = partners(members, len(X), 3, rng)
    return displaced(X.take(base, axis=0), X, plus, minus, scale)


def binomial(parents: Floats, mutants: Floats, rate: float | Floats, rng: Generator) -> Floats:
    """Take each coordinate from the mutant with probability `rate`, and at least one."""
    n, n_var = mutants.shape
    crossed = rng.random((n, n_var), dtype=np.float32) < rate
    crossed[np.arange(n), (rng.random(n) * n_var).astype(np.intp)] = True
    return np.where(crossed, mutants, parents)


def mirror(X: Floats, low: float | Floats = 0.0, high: float | Floats = 1.0) -> Floats:
    """Reflect stray coordinates at the bound that they crossed, then clip."""
    return _reflect(X, 1.0, low, high)


def mirror_or_clip(
    X: Floats, rng: Generator, low: float | Floats = 0.0, high: float | Floats = 1.0
) -> Floats:
    """Toss a coin for each row: mirror its stray coordinates, or move them onto the bound."""
    return _reflect(X, np.rint(rng.random((len(X), 1))), low, high)


def _reflect(X: Floats, bounce: float | Floats, low: float | Floats, high: float | Floats) -> Floats:
    inside = X.clip(low, high)
    back = inside - X
    if not back.any():
        return inside
    back *= bounce
    back += inside
    return np.asarray(back.clip(low, high, out=back))
