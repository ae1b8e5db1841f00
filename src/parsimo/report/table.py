"""The designs that a page carries. Its table, its cards and the dots of its charts all read these columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.journal.record import Origin
from parsimo.study.designs import Designs
from parsimo.study.margins import element_name
from parsimo.study.result import Result

from .columns import Column, Series, of_any, of_output, of_variables, of_whole, packed
from .sample import best_first, is_start, on_front, telling_order
from .standing import Limits, State, margin_of, positions
from .words import number

#: For the designs that are held whole: about 10 MB of a page.
MOST_CELLS = 1_000_000
#: For the objectives and outputs of the other designs, so that a narrowed count takes in every one.
_MOST_COUNTED_CELLS = 1_000_000
_LEAST_ROWS = 10


class Table:
    """Rows come in the telling order, and the first `held` are whole. `most` caps those further.

    `level` and `state` have a column for each limit, then one for each variable.
    """

    def __init__(self, result: Result, most: int | None = None) -> None:
        self.result, self.limits = result, Limits(result)
        self.order = telling_order(result)
        self.designs = designs = result.evaluated.take(self.order[: most or _affordable_rows(result)])
        self.held = len(designs)
        parts = self.limits.gauges(designs), positions(result.definition.space, designs.X)
        self.level = np.rint(100 * np.hstack([part.level for part in parts])).astype(np.uint8)
        self.state = np.hstack([part.state for part in parts]).astype(np.uint8)
        #: The row of the answer, if there is one.
        self.answer = 0 if len(result.answer) else None
        self.columns = self._columns()
        #: For some limits, by their index: the column that says where a design does worst.
        self.worst_places = {index: self._added(column) for index, column in self._worst_places()}
        self.series: list[Series] = []
        #: Sets of rows that the table can be filtered to, by name.
        self.filters = self._filters()

    def _columns(self) -> list[Column]:
        designs, limits = self.designs, self.limits
        failures = designs.failures
        reasons = [failures[id].reason if id in failures else None for id in designs.id.tolist()]
        texts = [limit.text for limit in limits.all]
        margins = margin_of(limits.worst(designs).excess)
        return [
            of_whole("trial", "trial", designs.id),
            of_any("status", "status", self._statuses()),
            *_results(designs),
            *of_variables(designs),
            Column("seconds", "note", designs.end - designs.start, digits=3),
            *([of_any("failure", "failure", reasons)] if failures else []),
            *(of_any(text, "value", Y) for text, Y in zip(texts, limits.values(designs), strict=True)),
            *(Column(text, "margin", margin) for text, margin in zip(texts, margins.T, strict=True)),
        ]

    def _worst_places(self) -> Iterator[tuple[int, Column]]:
        definition, worst = self.result.definition, self.limits.worst(self.designs)
        for index, (limit, own) in enumerate(zip(definition.limits, definition.limit_columns, strict=True)):
            if own.stop - own.start > 1:
                elements = np.where(np.isnan(worst.excess[:, index]), -1, worst.column[:, index] - own.start)
                found, which = np.unique_inverse(elements)
                names = [f"worst: {element_name(limit, i, definition)}" * (i >= 0) for i in found.tolist()]
                yield index, Column("", "detail", which.astype(float), names)

    def _added(self, column: Column) -> int:
        self.columns.append(column)
        return len(self.columns) - 1

    def _statuses(self) -> list[str]:
        designs, result = self.designs, self.result
        statuses = np.select(
            [
                designs.failed,
                designs.outside,
                ~designs.eligible,
                ~designs.feasible,
                np.isin(designs.id, result.front.id),
            ],
            ["failed", "not allowed", "from another simulator", "infeasible", _leading(result)],
            "feasible",
        )
        notes = np.select(
            [np.isin(designs.id, result.start.id), designs.origin != Origin.PROPOSED],
            [", start", ", warm start"],
            "",
        )
        return list(map(str, np.strings.add(statuses, notes)))

    def _filters(self) -> dict[str, Bools]:
        evaluated = self.result.evaluated
        return {
            _leading(self.result): on_front(self.result),
            "feasible": evaluated.feasible,
            "infeasible": evaluated.eligible & ~evaluated.feasible,
            "not allowed": evaluated.outside & ~evaluated.failed,
            "start": is_start(self.result),
            "from another simulator": evaluated.origin == Origin.FOREIGN,
            "warm start": evaluated.origin != Origin.PROPOSED,
            "failed": evaluated.failed,
        }

    def having(self, role: str) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.role == role]

    def example(self) -> str:
        """A narrowing that makes sense in this study."""
        objectives = self.result.definition.objectives[:2] if self.answer is not None else []
        return ", ".join(
            f"{objective.text} {'above' if objective.maximize else 'below'} {number(value, 2)}"
            for objective, value in zip(objectives, self.result.answer.F.ravel(), strict=False)
        )

    def limit_order(self, row: int) -> Ints:
        """The broken limits first. A long list goes on with the tightest."""
        count = len(self.limits.all)
        level, broken = self.level[row, :count], self.state[row, :count] == State.BROKEN
        return np.lexsort((level * (count > 12), ~broken))

    def plotted(self, values: Floats | Ints) -> int:
        """The index of a column that only charts read, from a value for each row of `result.evaluated`."""
        own = values[self.order[: self.held]].astype(float)
        for index in self.having("plotted"):
            if np.array_equal(self.columns[index].values, own, equal_nan=True):
                return index
        return self._added(Column("", "plotted", own))

    def members(self, mask: Bools, everywhere: bool = False) -> str:
        """A mask over `result.evaluated`, as a bit for each held row, or for every row."""
        rows = self.order if everywhere else self.order[: self.held]
        return packed(np.packbits(mask[rows], bitorder="little"), "u1")

    def payload(self) -> dict[str, Any]:
        return {
            "held": self.held,
            "total": len(self.order),
            "answer": self.answer,
            "columns": [column.payload() for column in self._counted()],
            "series": [series.payload() for series in self.series],
            "rank": packed(np.argsort(best_first(self.result))[self.order[: self.held]], "<u4"),
            "filters": [
                {"name": name, "rows": self.members(mask, everywhere=True)}
                for name, mask in self.filters.items()
                if mask.any()
            ],
            "states": [state.word for state in State],
            "level": packed(self.level, "u1"),
            "state": packed(self.state, "u1"),
        }

    def _counted(self) -> list[Column]:
        """The columns, with as many objectives and outputs as there is room for carried on to the last row."""
        columns, rest = list(self.columns), self.result.evaluated.take(self.order[self.held :])
        if len(rest):
            results = self.having("objective") + self.having("output")
            further = {column.name: column for column in _results(rest)}
            for index in results[: _MOST_COUNTED_CELLS // len(rest)]:
                column, more = columns[index], further.get(columns[index].name)
                if more and not (column.labels or more.labels):
                    columns[index] = column._replace(values=np.append(column.values, more.values))
        return columns


def _leading(result: Result) -> str:
    return "on the front" if result.definition.objectives[1:] else "best"


def _results(designs: Designs) -> list[Column]:
    objectives = [objective.text for objective in designs.definition.objectives]
    shown = {name.strip("`") for name in objectives} | set(objectives)
    return [
        *(of_any(name, "objective", F) for name, F in zip(objectives, designs.F.T, strict=True)),
        *(c for name, Y in designs.outputs().items() for c in of_output(name, Y) if c.name not in shown),
    ]


def _affordable_rows(result: Result) -> int:
    definition = result.definition
    outputs = len(result.answer.outputs()) if len(result.answer) else len(definition.outputs)
    width = len(definition.space) + 3 * len(definition.constraints) + outputs + 10
    return max(MOST_CELLS // width, _LEAST_ROWS)
