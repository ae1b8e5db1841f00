"""Evaluated designs in the user's units and signs."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.definition import Values
from parsimo.core.outcome import Failure
from parsimo.core.points import total_violation
from parsimo.journal.record import Origin, Record
from parsimo.tables.rows import own_column

if TYPE_CHECKING:
    import pandas as pd


class Designs:
    """Columns with one row a design. `designs[i]` is a dict of one; a slice or mask gives more `Designs`."""

    def __init__(self, record: Record, rows: Ints) -> None:
        self._record, self._rows = record, rows
        self.definition = record.definition

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Designs: {len(self):,} rows, {self.feasible.sum():,} feasible>"

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return next(iter(self.take([index])))
        return self.take(index)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        outputs = self.outputs()
        for row, x in enumerate(self.X):
            values = {name: column[row] for name, column in outputs.items() if column[row] is not None}
            yield self.definition.space.design(x) | {
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in values.items()
            }

    def take(self, rows: Any) -> "Designs":
        return Designs(self._record, self._rows[rows])

    def _field(self, name: str) -> Any:
        return self._record.results.view[name][self._rows]

    @cached_property
    def id(self) -> Ints:
        """The trial numbers, which count designs in the order in which they were proposed."""
        return np.asarray(self._field("id"))

    @cached_property
    def X(self) -> Floats:
        return self._record.X.view[self.id]

    @cached_property
    def Y(self) -> Floats:
        """The outputs that objectives and limits use, in the order of `definition.outputs`."""
        return np.asarray(self._field("Y"))

    @cached_property
    def _values(self) -> Values:
        return self.definition.values(self.X if self.definition.uses_variables else self.Y[:, :0], self.Y)

    @property
    def F(self) -> Floats:
        return self._values.F

    @property
    def G(self) -> Floats:
        return self._values.G

    @property
    def H(self) -> Floats:
        return self._values.H

    @property
    def minimized(self) -> Floats:
        """F with the maximized objectives negated."""
        return np.asarray(self.F * self.definition.signs)

    @property
    def excess(self) -> Floats:
        """By how much each inequality, then each equality, is broken; below 0, the margin that is left."""
        return np.hstack([self.G, abs(self.H) - self.definition.tolerances])

    @property
    def violation(self) -> Floats:
        return np.where(self.failed, np.inf, total_violation(self.excess))

    @property
    def failed(self) -> Bools:
        return np.asarray(self._field("failed") != 0)

    @property
    def origin(self) -> Ints:
        return self._record.origin.view[self.id]

    @property
    def eligible(self) -> Bools:
        """The rows that may be recommended: successes within the bounds and the rules."""
        return ~self.failed & np.not_equal(self.origin, Origin.OUTSIDE.value)

    @property
    def feasible(self) -> Bools:
        return self.definition.feasible(self._values) & self.eligible

    @property
    def failures(self) -> dict[int, Failure]:
        """The failed rows' reasons, logs and folders, by trial number."""
        return {id: self._record.failures[id] for id in self.id[self.failed].tolist()}

    @property
    def start(self) -> Floats:
        """When each evaluation began, in seconds since 1970."""
        return np.asarray(self._field("start"))

    @property
    def end(self) -> Floats:
        return np.asarray(self._field("end"))

    @property
    def worker(self) -> Ints:
        return np.asarray(self._field("worker"))

    def outputs(self) -> dict[str, Any]:
        """Every output by name: those in use, objectives that are formulas, and whatever else arrived."""
        definition = self.definition
        columns: dict[str, Any] = dict(zip(definition.outputs, self.Y.T, strict=True))
        for objective, values in zip(definition.objectives, self.F.T, strict=True):
            if objective.text.strip("`") not in columns:
                columns[objective.text] = values
        for name, values in self._record.extra_columns(self._rows).items():
            columns.setdefault(name, values)
        return {name: values for name, values in columns.items() if name not in definition.space.variables}

    def columns(self) -> dict[str, Any]:
        """The table that `to_frame` and `parsimo export` give."""
        named = self.definition.space.columns(self.X) | self.outputs()
        reasons = self.failures
        trailing = {
            "feasible": self.feasible,
            "failure": [reasons[id].reason if id in reasons else "" for id in self.id.tolist()],
            "imported": self.origin != Origin.PROPOSED.value,
            "seconds": self.end - self.start,
        }
        return (
            {own_column("trial", named): self.id}
            | named
            | {own_column(k, named): v for k, v in trailing.items()}
        )

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns())
