"""Initial designs."""

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Floats


def latin_hypercube(n: int, n_var: int, rng: Generator) -> Floats:
    """One point in each of `n` equal slices of every axis. (scipy.stats takes 0.5 s to import.)"""
    n = max(n, 0)
    slices = rng.permuted(np.tile(np.arange(n)[:, None], n_var), axis=0)
    return np.asarray((slices + rng.random((n, n_var))) / max(n, 1))
