"""The generalized regression neural network: a mean of the data, weighted by nearness."""

import numpy as np

from parsimo.core.arrays import Floats

from .distances import squared_distances


def grnn(at: Floats, X: Floats, Y: Floats, spread: float) -> Floats:
    """Predict the columns of Y at the rows of `at`. A point at the distance `spread` weighs one half."""
    squares = squared_distances(at, X)
    squares -= squares.min(axis=1, keepdims=True)  # or every weight could underflow
    squares *= -1 / spread**2
    weights = np.exp2(squares, out=np.zeros_like(squares), where=squares > -100)
    return np.asarray(weights @ Y / weights.sum(axis=1, keepdims=True))
