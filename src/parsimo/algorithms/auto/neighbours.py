"""Which of the paid points a model should learn from."""

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.models.distances import smallest, squared_distances

from .incumbent import ranked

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
    return np.asarray(ids[rows[~np.tril(close, -1).any(axis=1)][:count]])


def spaced(run: Run, centre: Floats | None, count: int, spacing: float, kept: tuple[int, ...]) -> Ints:
    """The ids of up to `count` recent results, near `centre` if there is one, that do not crowd.

    Of those within `spacing` along each axis on average, only the best is taken. Those `kept` are taken anyway.
    """
    recent = run.done[-MEMORY:]
    points = recent[ranked(recent, run)] + run.failed[-MEMORY:]
    nearness: Floats = (
        -points.id.astype(float) if centre is None else np.vecdot(points.X - centre, points.X - centre)
    )
    rows = np.sort(smallest(nearness, 3 * count))
    X = points.X[rows]
    close, crowded = squared_distances(X, X) < spacing**2 * run.n_var, np.zeros(len(rows), bool)
    for row in np.flatnonzero(close.sum(axis=1) > 1).tolist():
        if not crowded[row]:
            crowded[row + 1 :] |= close[row, row + 1 :]
    rows = rows[~crowded]
    ids = points.id[rows[smallest(nearness[rows], count)]]
    return np.union1d(ids, np.array([*kept, recent.id[-1]], dtype=np.intp))
