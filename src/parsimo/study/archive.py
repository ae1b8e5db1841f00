"""A study's record as its algorithm sees it: the `Run` of the algorithm contract."""

from functools import cached_property

import numpy as np

from parsimo.core.algorithm import Proposal
from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.definition import Definition
from parsimo.core.growing import Growing
from parsimo.core.points import Points
from parsimo.core.problem import Problem
from parsimo.core.smooth import SmoothFormulas
from parsimo.core.space import Space
from parsimo.journal.record import Record
from parsimo.rules import nearest_allowed

from .repeats import Keys, Repeats


class _Shelf:
    """Points that are added to without copying those already there."""

    def __init__(self, *widths: int) -> None:
        self.rows_seen = 0
        self._columns = [Growing(dtype=np.intp), *map(Growing, widths)]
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


class _Derived:
    """All that an archive has worked out under one definition."""

    def __init__(self, definition: Definition, space: Space) -> None:
        self.definition, self._space = definition, space
        self.n_con = definition.n_ineq + 2 * len(definition.tolerances)
        widths = len(space.axes), len(definition.objectives), self.n_con
        self.done, self.failed = _Shelf(*widths), _Shelf(*widths)
        self.latest: tuple[tuple[int, int], Points] | None = None

    @cached_property
    def formulas(self) -> SmoothFormulas:
        return SmoothFormulas(self.definition, self._space)


class Archive:
    def __init__(self, problem: Problem, record: Record) -> None:
        self._problem, self._record = problem, record
        self._space = space = problem.definition.space
        self.n_var, self.n_obj = len(space.axes), problem.n_obj
        self.levels, self.unordered = space.levels, space.unordered
        self.bounds, self.log, self.numbers = space.bounds, space.log, space.numbers
        self._repeats = Repeats(space)
        #: What would be evaluated for points of the unit cube, in the user's units.
        self.designs = nearest_allowed(problem.definition)
        self._cache = _Derived(record.definition, space)

    @property
    def _derived(self) -> _Derived:
        """The record's definition is replaced once the lengths of the outputs are known."""
        if self._cache.definition is not self._record.definition:
            self._cache = _Derived(self._record.definition, self._space)
        return self._cache

    @property
    def n_con(self) -> int:
        return self._derived.n_con

    @property
    def n_eq(self) -> int:
        return len(self._record.definition.tolerances)

    @property
    def budget(self) -> int:
        return int(self._record.settings["budget"])

    @property
    def spent(self) -> int:
        return self._record.n_proposed

    @property
    def done(self) -> Points:
        return self._stocked(self._derived.done, failed=False)

    @property
    def failed(self) -> Points:
        return self._stocked(self._derived.failed, failed=True)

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
        span, derived = (since, len(self._record.results)), self._derived
        if not derived.latest or derived.latest[0] != span:
            derived.latest = span, self.take(self.arrived(since))
        return derived.latest[1]

    def arrived(self, since: int, failed: bool = False) -> Ints:
        """The ids that an algorithm may learn from, among the results from row `since` on."""
        record = self._record
        results = record.results.view[since:]
        ids: Ints = results["id"][results["failed"] == failed]
        if failed:
            ids = ids[[record.failures[id].kind != "machine" for id in ids.tolist()]]
        if record.outside.view[ids].any():
            ids = ids[self._space.mappable(record.X.view[ids])]
        return ids

    def take(self, ids: Ints) -> Points:
        record, definition = self._record, self._record.definition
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
            return np.full((len(ids), record.definition.layout.width), np.nan)
        rows = record.result_row.view[ids]
        Y: Floats = record.results.view["Y"][rows]
        if len(record.results) < len(record.X):
            Y[rows < 0] = np.nan
        return Y

    def pieces(self, X: Floats, Y: Floats) -> Floats:
        return self._derived.formulas.pieces(X, Y)

    @property
    def owners(self) -> Ints:
        return self._derived.formulas.owners

    def squares(self, X: Floats, Y: Floats) -> Floats | None:
        return self._derived.formulas.squares(X, Y)

    def snap(self, X: Floats) -> Floats:
        return self._space.to_unit(self.designs(X))

    def fresh(self, X: Floats) -> Bools:
        designs = self.designs(X)
        return self._acceptable(designs, self._repeats.keys_of(designs))

    def rules(self, X: Floats) -> Floats:
        return self._problem.rule_excess(self._space.from_unit(X))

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
