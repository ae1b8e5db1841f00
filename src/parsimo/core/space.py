"""The map between designs in the user's units and the unit cube that algorithms search."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import limits
from .arrays import Bools, Floats
from .errors import InputError, whole_number
from .variables import Choice, Integer, Real, Variable


class Space:
    """Named variables. One with equal bounds has no axis in the unit cube."""

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        if not isinstance(variables, Mapping):
            raise InputError('Give the variables as a dict, such as {"w": ps.Real(0, 1)}.')
        whole_number("The number of variables", len(variables), most=limits.VARIABLES)
        for name, variable in variables.items():
            if not isinstance(name, str) or not name or not isinstance(variable, Variable):
                raise InputError(f"Variable {name!r} needs a name in text and a Real, Integer or Choice.")
        self.variables = dict(variables)
        self.names = list(variables)
        kinds = list(variables.values())
        ranges = [
            (0, len(v.choices) - 1, 0) if isinstance(v, Choice) else (v.low, v.high, v.log) for v in kinds
        ]
        self.low, self.high, log = np.array(ranges, dtype=float).T.copy()
        self._not_real = [(name, v) for name, v in variables.items() if not isinstance(v, Real)]

        self._free = np.flatnonzero(self.low < self.high)
        self._low, self._high = self.low[self._free], self.high[self._free]
        discrete = np.array([not isinstance(v, Real) for v in kinds])[self._free]
        self._discrete, self._log = np.flatnonzero(discrete), np.flatnonzero(log[self._free])
        # Half a step beyond each bound gives the outer integers as much room as the inner ones.
        edges = np.array([self._low - discrete / 2, self._high + discrete / 2])
        edges[:, self._log] = np.log(edges[:, self._log])
        self._origin, self._width = edges[0], edges[1] - edges[0]

        #: The name of each axis of the unit cube.
        self.axes = [self.names[i] for i in self._free]
        self.levels = np.where(discrete, self._high - self._low + 1, 0).astype(np.intp)
        self.unordered: Bools = np.array([isinstance(v, Choice) for v in kinds])[self._free]
        self.bounds, self.log = np.column_stack([self._low, self._high]), log[self._free] > 0
        self.numbers = {
            axis: np.array(kind.choices, dtype=float)
            for axis in np.flatnonzero(self.unordered).tolist()
            if isinstance(kind := kinds[self._free[axis]], Choice)
            and all(type(value) in (int, float) for value in kind.choices)
        }

    def __len__(self) -> int:
        return len(self.names)

    def from_unit(self, U: Floats) -> Floats:
        """The designs nearest to the rows of U: within the bounds, and whole where they must be."""
        X: Floats = U * self._width
        X += self._origin
        if self._log.size:
            X[:, self._log] = np.exp(X[:, self._log].clip(max=709))
            # exp(log(bound)) can miss the bound by a bit.
            on_bound = np.where(
                U[:, self._log] <= 0, 0, np.where(U[:, self._log] >= 1, np.inf, X[:, self._log])
            )
            X[:, self._log] = on_bound
        if self._discrete.size:
            X[:, self._discrete] = np.rint(X[:, self._discrete]) + 0.0  # -0.0 becomes 0.0
        np.minimum(np.maximum(X, self._low, out=X), self._high, out=X)
        if len(self._free) == len(self):
            return X
        full = np.tile(self.low, (len(X), 1))
        full[:, self._free] = X
        return full

    def to_unit(self, X: Floats) -> Floats:
        free = X if len(self._free) == len(self) else X[:, self._free]
        U: Floats = np.subtract(free, self._origin, order="C")
        if self._log.size:
            U[:, self._log] = np.log(free[:, self._log]) - self._origin[self._log]
        U /= self._width
        return U

    def grid(self) -> Floats:
        """Every design of a space without real variables, in the unit cube."""
        X = np.tile(self.low, (math.prod(self.levels.tolist()), 1))
        X[:, self._free] += np.indices(self.levels.tolist()).reshape(len(self._free), len(X)).T
        return self.to_unit(X)

    def contains(self, X: Floats) -> Bools:
        return np.asarray(((self.low <= X) & (self.high >= X)).all(axis=1))

    def mappable(self, X: Floats) -> Bools:
        """Rows that `to_unit` can stand for: fixed variables at their value, log-scaled ones above 0."""
        fixed = self.low == self.high
        return np.asarray(
            (X[:, fixed] == self.low[fixed]).all(axis=1) & (X[:, self._free[self._log]] > 0).all(axis=1)
        )

    def design(self, x: Floats) -> dict[str, Any]:
        """One row as a simulator takes it: floats, ints and choice values, by name."""
        values = dict(zip(self.names, x.tolist(), strict=True))
        for name, variable in self._not_real:
            whole = round(values[name])
            values[name] = variable.choices[whole] if isinstance(variable, Choice) else whole
        return values

    def columns(self, X: Floats) -> dict[str, Any]:
        """Many rows as one array for each name."""
        columns: dict[str, Any] = dict(zip(self.names, X.T.copy(), strict=True))
        for name, variable in self._not_real:
            columns[name] = np.rint(columns[name]).astype(np.int64)
            if isinstance(variable, Choice):
                mixed = len({type(value) for value in variable.choices}) > 1
                columns[name] = np.array(variable.choices, dtype=object if mixed else None)[columns[name]]
        return columns

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "choices": list(v.choices)}
            if isinstance(v, Choice)
            else {
                "name": name,
                "low": float(v.low),
                "high": float(v.high),
                "log": bool(v.log),
                "integer": isinstance(v, Integer),
            }
            for name, v in self.variables.items()
        ]

    @classmethod
    def from_json(cls, stored: list[dict[str, Any]]) -> "Space":
        return cls(
            {
                v["name"]: Choice(v["choices"])
                if "choices" in v
                else (Integer if v["integer"] else Real)(v["low"], v["high"], v["log"])
                for v in stored
            }
        )
