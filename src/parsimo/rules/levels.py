"""Walks designs onto the rules, one level of one variable at a time."""

from typing import Any

import numpy as np

from parsimo.core.arrays import Bools, Floats

from .projection import settled
from .system import System

_MOVES, _DETOURS = 1_000, 24
#: Violations count in moves. These are none at all, and that of a rule with no value.
_NONE, _UNDEFINED = 1e-9, 1e6


def walked(system: System, relaxed: Floats, targets: Floats) -> Floats:
    """From the rounding of `relaxed` until the rules hold, then back towards the targets while they do.

    While a row is broken no move is undone, so it passes through worse designs rather than go round.
    """
    c = system.coordinates
    V, scale = settled(system, c.rounded(relaxed)), c.scale(relaxed)
    ties = _tie_breaks(targets / scale)
    best, barred = V.copy(), np.zeros((2, *V.shape), bool)
    rows, detours, is_found = np.arange(len(V)), np.zeros(len(V), int), np.zeros(len(V), bool)
    for _ in range(_MOVES):
        now = V[rows]
        allowed = np.asarray(system.holds(now).all(axis=1))
        best[rows[allowed]], is_found[rows[allowed]] = now[allowed], True

        beside = np.array([c.beside(now, -1), c.beside(now, 1)])
        violation, left, matters = _violations(system, now, beside)
        gain, mends = violation - left, left < _NONE
        step = (beside - now) / scale[rows]
        from_target, from_relaxed = (
            step * (step + 2 * (now - goal[rows]) / scale[rows]) for goal in (targets, relaxed)
        )
        cost = from_relaxed + 1e-3 * from_target + ties[rows] * abs(step)
        is_open = (step != 0) & c.is_discrete
        is_useful = is_open & matters & ~barred[:, rows] & ~is_found[rows, None]
        # Each row takes its best move of the first kind that it has.
        kinds = [
            (
                is_open & mends & allowed[:, None] & (from_target < -1e-9 * step**2),
                from_target * (1 + ties[rows]),
            ),
            (is_useful & mends, cost),
            (is_useful & (gain > _NONE), cost / gain),
            (is_useful & (detours[rows, None] < _DETOURS), left + 1e-3 * cost),
        ]
        scores = np.full(beside.shape, np.inf)
        for candidates, score in kinds:
            is_undecided = np.isinf(scores.min(axis=(0, 2)))
            scores = np.where(candidates & is_undecided[:, None], score, scores)
        detours[rows] += is_undecided

        flat = np.hstack(list(scores))
        going = np.flatnonzero(np.isfinite(flat).any(axis=1))
        if not len(going):
            break
        direction, variable = np.divmod(flat[going].argmin(axis=1), V.shape[1])
        rows = rows[going]
        V[rows, variable] = beside[direction, going, variable]
        barred[1 - direction, rows, variable] = True
        V[rows] = settled(system, V[rows])
    return best


def _tie_breaks(positions: Floats) -> Floats:
    """Tiny numbers that look random but come from each row itself: alike in any batch, and fair to every variable."""
    places = np.arange(1, positions.shape[1] + 1)
    return np.asarray(1e-9 * np.sin(1e4 * np.cos(places + (positions * places).cumsum(axis=1)[:, -1:])))


def _violations(system: System, V: Floats, beside: Floats) -> tuple[Floats, Floats, Bools]:
    """The sum over the rules now, the same after each single move, and whether a move touches a broken rule."""
    differences = system.differences(V)
    changes = np.array([system.changes(V, differences, targets) for targets in beside])
    sizes = np.sqrt(system.by_row((np.nan_to_num(changes, posinf=0, neginf=0) ** 2).sum(axis=0)))
    sizes[sizes == 0] = 1
    upper = system.upper - 1e-6 * sizes * system.is_strict

    def violation(values: Floats, rows: Any) -> Floats:
        beyond = np.maximum(values - upper[:, rows], system.lower[rows] - values) / sizes[:, rows]
        return np.asarray(np.nan_to_num(beyond, nan=_UNDEFINED).clip(0, _UNDEFINED))

    now = violation(differences, slice(None))
    total, before = now.cumsum(axis=1)[:, -1:], now[:, system.row]
    after = violation(differences[:, system.row] + changes, system.row)
    left = total + np.array([system.by_variable(entries - before) for entries in after])
    return total, left, system.by_variable(before * (before > _NONE)) > 0
