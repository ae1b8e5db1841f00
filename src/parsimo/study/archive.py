"""A study's record as its algorithm sees it: the `Run` of the algorithm contract."""

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.growing import Growing
from parsimo.core.points import Points
from parsimo.core.problem import Problem
from parsimo.journal.record import Origin, Record

from .rules import repaired


class _Shelf:
    """Points that are added to without copying those already there."""

    def __init__(self, archive: "Archive") -> None:
        self.rows_seen = 0
        self._columns = [
            Growing(dtype=np.intp),
            *(Growing(n) for n in (archive.n_var, archive.n_obj, archive.n_con)),
        ]
        self._tags: dict[str, Growing] = {}
        self.points = Points(*(column.view for column in self._columns))  # type: ignore[arg-type]

    def add(self, new: Points) -> None:
        for name, values in new.tags.items():
            column = self._tags.setdefault(name, Growing())
            column.append(np.nan, len(self.points) - len(column))
            column.append(values, len(new))
        for column, rows in zip(self._columns, (new.id, new.X, new.F, new.G), strict=True):
            column.append(rows, len(new))
        id, X, F, G = (column.view for column in self._columns)
        self.points = Points(id, X, F, G, {name: column.view for name, column in self._tags.items()})


class Archive:
    def __init__(self, problem: Problem, record: Record) -> None:
        self._problem, self._record = problem, record
        self._definition = definition = problem.definition
        self._space = space = definition.space
        self.n_var, self.n_obj = len(space.axes), problem.n_obj
        self.n_con, self.n_eq = problem.n_ineq + 2 * problem.n_eq, problem.n_eq
        self.levels, self.unordered = space.levels, space.unordered
        self._done, self._failed = _Shelf(self), _Shelf(self)
        self._keys: set[int] = set()
        self._designs_keyed = 0
        self._multipliers = np.random.default_rng(0).integers(
            2**64, size=self.n_var, dtype=np.uint64
        ) | np.uint64(1)

    @property
    def budget(self) -> int:
        return int(self._record.settings["budget"])

    @property
    def spent(self) -> int:
        return self._record.n_proposed

    @property
    def done(self) -> Points:
        return self._stocked(self._done, failed=False)

    @property
    def failed(self) -> Points:
        return self._stocked(self._failed, failed=True)

    @property
    def pending(self) -> Points:
        return self.take(self._record.pending())

    def _stocked(self, shelf: _Shelf, failed: bool) -> Points:
        if shelf.rows_seen < len(self._record.results):
            ids = self.arrived(shelf.rows_seen, failed)
            if len(ids):
                shelf.add(self.take(ids))
            shelf.rows_seen = len(self._record.results)
        return shelf.points

    def arrived(self, since: int, failed: bool = False) -> Ints:
        """The ids that an algorithm may learn from, among the results from row `since` on."""
        record = self._record
        results = record.results.view[since:]
        ids: Ints = results["id"][results["failed"] == failed]
        if failed:
            ids = ids[[record.failures[id].kind != "machine" for id in ids.tolist()]]
        if record.n_proposed < len(record.X) and (record.origin.view[ids] == Origin.OUTSIDE.value).any():
            ids = ids[self._space.mappable(record.X.view[ids])]
        return ids

    def take(self, ids: Ints) -> Points:
        record, definition = self._record, self._definition
        ids = np.asarray(ids, dtype=np.intp)
        X, rows = record.X.view[ids], record.result_row.view[ids]
        Y = np.full((len(ids), len(definition.outputs)), np.nan)
        Y[rows >= 0] = record.results.view["Y"][rows[rows >= 0]]
        values = definition.values(X, Y)
        tags = {name: column.view[ids] for name, column in record.tags.items()}
        return Points(
            ids, self._space.to_unit(X), values.F * definition.signs, definition.one_sided(values), tags
        )

    def designs(self, U: Floats) -> Floats:
        """What would be evaluated for the rows of U, in the user's units."""
        return self._space.from_unit(repaired(U, self._definition) if self._definition.rules else U)

    def snap(self, X: Floats) -> Floats:
        return self._space.to_unit(self.designs(X))

    def fresh(self, X: Floats) -> Bools:
        return self.acceptable(self.designs(X))

    def rules(self, X: Floats) -> Floats:
        return self._problem.rule_excess(self._space.from_unit(X))

    def grid(self) -> Floats:
        return self._space.grid()

    def acceptable(self, designs: Floats) -> Bools:
        return self.unseen(designs) & self._problem.allows(designs) & ~np.isnan(designs.sum(axis=1))

    def unseen(self, designs: Floats) -> Bools:
        """The rows that repeat neither a design of the study nor an earlier row."""
        for first in range(self._designs_keyed, len(self._record.X), 1024):
            self._keys.update(self._keys_of(self._record.X.view[first : first + 1024]))
        self._designs_keyed = len(self._record.X)
        keys = self._keys_of(designs)
        if self._keys.isdisjoint(keys) and len(set(keys)) == len(keys):
            return np.ones(len(keys), bool)
        first_rows: dict[int, int] = {}
        return np.array(
            [key not in self._keys and first_rows.setdefault(key, row) == row for row, key in enumerate(keys)]
        )

    def _keys_of(self, designs: Floats) -> list[int]:
        """A 64-bit hash of each row, on a grid of 2^-44 of each range.

        A round trip through the unit cube changes the last bits, and must not make a design look new.
        """
        with np.errstate(all="ignore"):
            cells = self._space.to_unit(designs)
            cells *= 2.0**44
            keys = np.rint(cells, out=cells).astype(np.int64).view(np.uint64)
        keys ^= keys >> np.uint64(22)
        return (keys @ self._multipliers).tolist()  # type: ignore[no-any-return]
