"""Which of the paid points a model should learn from."""

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.models.distances import smallest, squared_distances

#: A point adds nothing to a local model if a nearer one lies within this share of its distance.
CROWDED = 0.03
#: How far back strategies look, so that a step costs the same in a long run.
MEMORY = 3_000


def neighbours(run: Run, centre: Floats, count: int, transform: Floats | None = None) -> Ints:
    """The ids of the `count` recent results nearest to `centre`, with distant clusters thinned.

    Distances are taken after multiplying by `transform`.
    """
    ids, U = run.done.id[-MEMORY:], run.done.X[-MEMORY:] - centre
    if len(failed := run.failed):
        ids, U = np.append(ids, failed.id[-MEMORY:]), np.vstack([U, failed.X[-MEMORY:] - centre])
    U = U if transform is None else U @ transform
    squares = np.vecdot(U, U)
    rows = smallest(squares, 3 * count)
    rows = rows[np.argsort(squares[rows], kind="stable")]
    close = squared_distances(U[rows], U[rows]) < CROWDED**2 * squares[rows, None]
    return ids[rows[~np.tril(close, -1).any(axis=1)][:count]]
