"""Which designs a page that cannot hold them all takes first."""

import numpy as np

from parsimo.core.arrays import Bools, Ints
from parsimo.study.result import Result

_FIRST_PAGE = 15


def on_front(result: Result) -> Bools:
    return np.isin(result.evaluated.id, result.front.id)


def is_start(result: Result) -> Bools:
    return np.isin(result.evaluated.id, result.start.id)


def best_first(result: Result) -> Ints:
    """The rows of `result.evaluated`: the front, the other feasible ones, the misses, then the failures."""
    return np.lexsort((result.evaluated.minimized[:, 0], result.shortfall, ~on_front(result)))


def telling_order(result: Result) -> Ints:
    """The rows of `result.evaluated`, so ordered that any first part of them is a fair picture.

    The answer, the start, the ends of the front and the best designs are favoured; the rest is an even sample.
    """
    evaluated = result.evaluated
    if not len(evaluated):
        return np.arange(0)
    shuffled = np.random.default_rng(0).permutation(len(evaluated))
    F = np.where(evaluated.feasible[:, None], evaluated.minimized, np.inf)
    best, turn = best_first(result), np.full(len(evaluated), np.inf)
    for rows, every in (
        (shuffled, 2),
        (shuffled[on_front(result)[shuffled]], 1),
        (shuffled[evaluated.failed[shuffled]], 10),
        (best, 10),
        (np.flatnonzero(is_start(result)), 0.01),
        (best[:_FIRST_PAGE], 0.02),
        (F.argmin(axis=0), 0.01),
    ):
        turn[rows] = np.minimum(turn[rows], every * np.arange(len(rows)))
    turn[np.isin(evaluated.id, result.answer.id)] = -1
    return np.argsort(turn, kind="stable")
