"""Pareto dominance, fronts and crowding (Deb et al., 2002). All objectives are minimized."""

import moocore
import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints

from . import bit_sorting


def non_dominated(F: Floats) -> Bools:
    """The rows that no other row dominates. Equal rows stand or fall together. F must hold no NaN."""
    if _is_large(F):
        return bit_sorting.undominated(F)
    return np.asarray(moocore.is_nondominated(F, keep_weakly=True))


def _is_large(F: Floats) -> bool:
    """From here on, sorting by bits beats moocore: by up to 40 times at 20,000 rows of 10 objectives."""
    return F.size >= 8_000 and F.shape[1] >= 5


def first_front(F: Floats, violation: Floats) -> Bools:
    """The feasible rows that no feasible row dominates; failing those, the rows of least violation."""
    front = violation == violation.min()
    if not violation.min():
        front[front] = non_dominated(F[front])
    return np.asarray(front)


def dominates(F: Floats, violation: Floats, other_F: Floats, other_violation: Floats) -> Bools:
    """Row by row, whether a point has less violation than the other or, if both have none, dominates it."""
    better = (other_F >= F).all(axis=1) & (other_F > F).any(axis=1)
    return np.where((violation == 0) & (other_violation == 0), better, violation < other_violation)


def constrained_ranks(F: Floats, violation: Floats | None = None) -> Ints:
    """Each row's front, from 0. The infeasible come after all the feasible, in order of violation."""
    if violation is None or not violation.any():
        rank = bit_sorting.front_ranks if _is_large(F) else moocore.pareto_rank
        return np.asarray(rank(F) if len(F) else [], dtype=np.intp)
    feasible = violation == 0
    ranks = np.full(len(F), -1, dtype=np.intp)
    ranks[feasible] = constrained_ranks(F[feasible])
    ranks[~feasible] = ranks.max() + 1 + np.unique(violation[~feasible], return_inverse=True)[1]
    return ranks


def crowding_distance(F: Floats, ranks: Ints | None = None) -> Floats:
    """The gap between each row's neighbours in its front, summed over objectives; infinite at the ends."""
    ranks = np.zeros(len(F), dtype=np.intp) if ranks is None else ranks
    sizes = np.bincount(ranks)
    sizes = sizes[sizes > 0]
    last = sizes.cumsum() - 1
    first = last - sizes + 1
    # One row an objective, in which each front is a sorted run from `first` to `last`.
    order = np.lexsort((F.T, ranks[None].repeat(F.shape[1], axis=0)))
    values = F[order, np.arange(F.shape[1])[:, None]]
    spans = values[:, last] - values[:, first]
    gaps = np.zeros_like(values)
    gaps[:, 1:-1] = values[:, 2:] - values[:, :-2]
    gaps[:, first] = gaps[:, last] = np.inf
    gaps /= np.where(spans > 0, spans, 1).repeat(sizes, axis=1)
    return np.asarray(np.bincount(order.ravel(), gaps.ravel(), len(F)), dtype=float)


def crowded_survivors(F: Floats, violation: Floats | None, n: int) -> Ints:
    """NSGA-II's best `n` rows, best first."""
    ranks = constrained_ranks(F, violation)
    rows = np.flatnonzero(ranks <= _last_front(ranks, n))
    crowding = crowding_distance(F[rows], ranks[rows])
    return rows[np.lexsort((-crowding, ranks[rows]))[:n]]


def thinned_survivors(F: Floats, violation: Floats | None, n: int) -> Ints:
    """The best `n` rows: whole fronts, and what `thin` leaves of the last."""
    ranks = constrained_ranks(F, violation)
    last = _last_front(ranks, n)
    whole, cut = np.flatnonzero(ranks < last), np.flatnonzero(ranks == last)
    return np.concatenate([whole, cut[thin(F[cut], n - len(whole))]])


def _last_front(ranks: Ints, n: int) -> int:
    return int(np.bincount(ranks).cumsum().searchsorted(min(n, len(ranks))))


def thin(F: Floats, n: int) -> Ints:
    """The `n` rows of a front that are left after dropping the most crowded, one at a time."""
    if len(F) <= n:
        return np.arange(len(F))
    spans = np.ptp(F, axis=0)
    # For each objective, a doubly linked list of the rows in sorted order. Two extra rows mark its ends.
    low, high = len(F), len(F) + 1
    lists = []
    for column in (F / np.where(spans > 0, spans, 1)).T:
        order = np.concatenate([[low], column.argsort(kind="stable"), [high]])
        place = order.argsort()
        below, above = np.roll(order, 1)[place], np.roll(order, -1)[place]
        lists.append(([*column.tolist(), 0.0, 0.0], below.tolist(), above.tolist()))
    crowding = np.append(crowding_distance(F).clip(max=_AT_AN_END), [np.inf, np.inf])
    for _ in range(len(F) - n):
        row = int(crowding.argmin())
        crowding[row] = np.inf
        for value, previous, following in lists:
            before, after = previous[row], following[row]
            following[before], previous[after] = after, before
            crowding[before] += _AT_AN_END if after == high else value[after] - value[row]
            crowding[after] += _AT_AN_END if before == low else value[row] - value[before]
    return np.flatnonzero(np.isfinite(crowding))


#: More than any inner row's crowding distance, yet finite: in `thin`, infinity marks the dropped.
_AT_AN_END = 1e6
