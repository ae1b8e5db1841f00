"""The linear rules as a mixed-integer program, for HiGHS."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from parsimo.core.arrays import Floats

from .system import System

_INFEASIBLE = 2
#: Beyond this many levels of a variable, or this ratio within a row, the solver's tolerances prove nothing.
_TRUSTED = 1e8


class Solution(NamedTuple):
    values: Floats | None
    is_impossible: bool = False


class Program:
    """V = base + basis @ z, where z counts steps, or is a share of a range, or is 1 for the number chosen."""

    def __init__(self, system: System) -> None:
        self._coordinates = c = system.coordinates
        n = len(c.low)
        tables = {j: numbers for place, numbers, _ in c.tables for j in range(place.start, place.stop)}
        is_table = np.isin(np.arange(n), list(tables))
        units = np.where(c.is_real, c.high - c.low, np.where(c.is_discrete, c.steps, 1))
        parts = [tables.get(j, units[j : j + 1]) for j in range(n)]
        self._owner = owner = np.repeat(np.arange(n), list(map(len, parts)))
        self._units, self._is_flag = np.concatenate(parts), is_table[owner]
        self._base = np.where(is_table, 0, c.low)
        entries = owner, np.arange(len(owner))
        self._basis: Any = sparse.csr_array((self._units, entries))
        one_each = sparse.csr_array((np.ones(len(owner)), entries))[np.flatnonzero(is_table)]

        rows = slice(system.n_linear)
        A, offset = system.coefficients @ self._basis, system.coefficients @ self._base + system.constants
        upper = system.upper[rows] - offset
        for row in np.flatnonzero(system.is_strict[rows]).tolist():
            part = A[[row]]
            if not c.is_real[owner[part.indices]].any():
                upper[row] -= _last_digit(np.append(part.data, offset[row])) / 2
        sizes = abs(A).max(axis=1).toarray().ravel()
        sizes[sizes == 0] = 1
        A = sparse.diags_array(1 / sizes) @ A
        self._rows: Any = sparse.vstack([A, one_each])
        ones = np.ones(one_each.shape[0])
        self._lower = np.append((system.lower[rows] - offset) / sizes, ones)
        self._upper = np.append(upper / sizes, ones)
        levels = ((c.high - c.low) / units)[~is_table]
        self._is_trusted = levels.max(initial=0) < _TRUSTED and (abs(A.data) * _TRUSTED > 1).all()

    def nearest(self, target: Floats, low: Floats, high: Floats, nodes: int) -> Solution:
        """Within the box, by the sum of distances in the unit cube. A limit on nodes, not time, is repeatable."""
        c, owner, n = self._coordinates, self._owner, len(target)
        is_whole = ~c.is_real[owner]
        with np.errstate(all="ignore"):
            ends = (np.array([low, high]) - self._base)[:, owner] / self._units
        ends = np.where(is_whole, np.rint(ends), ends)
        is_inside = (low[owner] <= self._units) & (self._units <= high[owner])
        ends = np.where(self._is_flag, np.outer([0, 1], is_inside), ends)
        scale = c.scale(target[None])[0]
        position, goal = sparse.diags_array(1 / scale) @ self._basis, (target - self._base) / scale
        distance = sparse.eye_array(n)
        result = milp(
            np.append(np.zeros(len(owner)), np.ones(n)),
            integrality=np.append(is_whole, np.zeros(n, int)),
            bounds=Bounds(np.append(ends[0], np.zeros(n)), np.append(ends[1], np.full(n, np.inf))),
            constraints=LinearConstraint(
                sparse.block_array([[self._rows, None], [position, distance], [-position, distance]]),
                np.concatenate([self._lower, goal, -goal]),
                np.append(self._upper, np.full(2 * n, np.inf)),
            ),
            options={"node_limit": nodes, "mip_rel_gap": 0.5},
        )
        if result.x is None:
            return Solution(None, result.status == _INFEASIBLE and bool(self._is_trusted))
        z = result.x[:-n]
        return Solution(c.rounded((self._base + self._basis @ np.where(is_whole, np.rint(z), z))[None])[0])


def _last_digit(numbers: Floats) -> float:
    """The power of ten of which all are multiples, so that "below" means "at least this far below"."""
    for digit in 10.0 ** -np.arange(7):
        if np.allclose(numbers / digit, np.rint(numbers / digit), 0, 1e-7):
            return float(digit)
    return 0.0
