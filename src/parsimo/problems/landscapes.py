"""Classic test functions of the last axis, from which the suites are built."""

import numpy as np

from parsimo.core.arrays import Floats


def total(terms: Floats) -> Floats:
    return np.asarray(terms.sum(axis=-1))


def sphere(z: Floats) -> Floats:
    return np.asarray(np.vecdot(z, z))


def schwefel(z: Floats) -> Floats:
    """Schwefel's problem 2.21."""
    return np.asarray(abs(z).max(axis=-1))


def rastrigin(z: Floats) -> Floats:
    return total(z**2 - 10 * np.cos(2 * np.pi * z) + 10)


def valley(z: Floats) -> Floats:
    """The part of Rosenbrock's function that couples neighbours."""
    return sphere(z[..., :-1] ** 2 - z[..., 1:])


def rosenbrock(z: Floats) -> Floats:
    return 100 * valley(z) + sphere(z[..., :-1] - 1)


def griewank(z: Floats) -> Floats:
    waves = np.cos(z / np.sqrt(np.arange(1, z.shape[-1] + 1)))
    return np.asarray(sphere(z) / 4000 + 1 - waves.prod(axis=-1))


def ackley(z: Floats) -> Floats:
    n = z.shape[-1]
    funnel, waves = np.exp(-0.2 * np.sqrt(sphere(z) / n)), np.exp(total(np.cos(2 * np.pi * z)) / n)
    return np.asarray(20 - 20 * funnel + np.e - waves)
