"""SAPO's ranking for partial optimization: the archive as seen from one target, f or one constraint.

A point is *ahead* if its f is below that of the best feasible point, and *behind* otherwise.
"""

from collections.abc import Iterable

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints

#: The target that stands for f. The others are columns of G.
OBJECTIVE = -1


def partial_ranking(
    f: Floats,
    G: Floats,
    target: int,
    count: int,
    feasible_cap: int | None = None,
    all_ahead_at_first: bool = False,
) -> Ints:
    """The first `count` rows of the integrated ranking. G has one column a constraint, equalities folded.

    For a constraint, only the points that break it take part, so there may be fewer. For the objective, at
    most `feasible_cap` points lead each list for being feasible. Until a point is feasible, every point is
    behind, or ahead with `all_ahead_at_first`.
    """
    limits = np.ascontiguousarray(G.T)
    holds = limits <= 0
    feasible: Bools = np.logical_and.reduce(holds)
    feasible_f = f.compress(feasible)
    ahead = f < feasible_f.min() if len(feasible_f) else np.full(len(f), all_ahead_at_first)
    behind = ~ahead

    if target == OBJECTIVE:
        leaders = _joined([(feasible, f)], count)
        if not len(limits):
            return leaders
        leaders = leaders[:feasible_cap]
        if not (rest := count - len(leaders)):
            return leaders
        behind[leaders] = False  # each point is kept at its first place
        lists = [
            _joined([(met & ahead, g), (met & behind, f), (~met & ahead, g), (~met & behind, f)], rest)
            for g, met in zip(limits, holds, strict=True)
        ]
        return np.concatenate([leaders, _dealt(lists, len(f), rest)])

    g_t, broken = limits[target], ~holds[target]
    ahead &= broken
    behind &= broken
    lists = [_joined([(ahead, g_t), (behind, f)], count)]
    lists += [
        _joined([(met & ahead, g_t), (met & behind, f), (~met & broken, g)], count)
        for m, (g, met) in enumerate(zip(limits, holds, strict=True))
        if m != target
    ]
    return _dealt(lists, len(f), count)


def _joined(groups: Iterable[tuple[Bools, Floats]], count: int) -> Ints:
    """The first `count` rows of disjoint groups (members, key), one after another, each by ascending key."""
    parts = []
    for members, key in groups:
        rows = members.nonzero()[0]
        if len(rows) > 2 * count:
            rows = rows[key[rows].argpartition(count)[:count]]
        parts.append(rows[key[rows].argsort()[:count]])
        count -= len(parts[-1])
        if not count:
            break
    return np.concatenate(parts)


def _dealt(lists: list[Ints], size: int, count: int) -> Ints:
    """All first places, then all second places and so on, without repeats. The lists are equally long."""
    if len(lists) == 1:
        return lists[0]
    dealt = np.array(lists).T.ravel()
    turns = np.arange(len(dealt))
    first_turn = np.full(size, len(dealt))
    np.minimum.at(first_turn, dealt, turns)
    return dealt.compress(first_turn[dealt] == turns)[:count]
