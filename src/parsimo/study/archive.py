"""A study's record as its algorithm sees it: the `Run` of the algorithm contract."""

import numpy as np

from parsimo.core.algorithm import Proposal
from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.growing import Growing
from parsimo.core.points import Points
from parsimo.core.problem import Problem
from parsimo.journal.record import Origin, Record

from .repeats import Keys, Repeats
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
        self.bounds, self.log, self.numbers = space.bounds, space.log, space.numbers
        self._done, self._failed = _Shelf(self), _Shelf(self)
        self._repeats = Repeats(space)
        self._latest: tuple[tuple[int, int], Points] | None = None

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
            if not failed:
                shelf.add(self.successes(shelf.rows_seen))
            elif len(ids := self.arrived(shelf.rows_seen, failed)):
                shelf.add(self.take(ids))
            shelf.rows_seen = len(self._record.results)
        return shelf.points

    def successes(self, since: int) -> Points:
        """Those from result row `since` on. `update` and `done` ask for the same ones, so the last are kept."""
        span = since, len(self._record.results)
        if not self._latest or self._latest[0] != span:
            self._latest = span, self.take(self.arrived(since))
        return self._latest[1]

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
        X = record.X.view.take(ids, axis=0)
        values = definition.values(X, self.outputs(ids))
        tags = {name: column.view[ids] for name, column in record.tags.items()}
        return Points(
            ids, self._space.to_unit(X), values.F * definition.signs, definition.one_sided(values), tags
        )

    def outputs(self, ids: Ints) -> Floats:
        record = self._record
        if not len(record.results):
            return np.full((len(ids), len(self._definition.outputs)), np.nan)
        rows = record.result_row.view[ids]
        Y: Floats = record.results.view["Y"][rows]
        if record.n_pending:
            Y[rows < 0] = np.nan
        return Y

    def pieces(self, X: Floats, Y: Floats) -> Floats:
        definition = self._definition
        values = definition.values(self._space.from_unit(X) if definition.uses_variables else X, Y)
        return np.hstack([values.F * definition.signs, definition.one_sided(values)])

    @property
    def owners(self) -> Ints:
        return np.arange(self.n_obj + self.n_con)

    def designs(self, U: Floats) -> Floats:
        """What would be evaluated for the rows of U, in the user's units."""
        return self._space.from_unit(repaired(U, self._definition) if self._definition.rules else U)

    def snap(self, X: Floats) -> Floats:
        return self._space.to_unit(self.designs(X))

    def fresh(self, X: Floats) -> Bools:
        designs = self.designs(X)
        return self._acceptable(designs, self._repeats.keys_of(designs))

    def rules(self, X: Floats) -> Floats:
        return self._problem.rule_excess(self._space.from_unit(X))

    def grid(self) -> Floats:
        return self._space.grid()

    def accept(self, proposal: Proposal, most: int) -> Ints:
        """Add the first fresh points to the record, as far as the budget goes."""
        designs = self.designs(proposal.X)
        keys = self._repeats.keys_of(designs)
        rows = self._acceptable(designs, keys).nonzero()[0][: min(most, self.budget - self.spent)]
        tags = proposal.tags
        if len(rows) < len(designs):
            designs, keys, tags = (
                designs[rows],
                keys[rows],
                {name: values[rows] for name, values in tags.items()},
            )
        self._repeats.add(keys)
        return self._record.add_designs(designs, tags)

    def _acceptable(self, designs: Floats, keys: Keys) -> Bools:
        acceptable = self._repeats.are_new(keys, self._record.X.view)
        if self._problem.has_rules:
            acceptable &= self._problem.allows(designs)
        if np.isnan(designs.sum()):
            acceptable &= ~np.isnan(designs).any(axis=1)
        return acceptable

    def unseen(self, designs: Floats) -> Bools:
        """The rows that repeat neither a design of the study nor an earlier row."""
        return self._repeats.are_new(self._repeats.keys_of(designs), self._record.X.view)
