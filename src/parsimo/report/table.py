"""The designs that a page carries, as columns for its table and its design card."""

from base64 import b64encode
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.variables import Choice, Integer, Variable
from parsimo.journal.record import Origin
from parsimo.study.designs import Designs
from parsimo.study.result import Result

from .standing import Limits, State, positions
from .words import number

#: About 10 MB of a page.
MOST_CELLS = 1_000_000
_LEAST_ROWS = 10
_LONGEST_TEXT = 300


class Column(NamedTuple):
    """Numbers; or with `labels`, indices into them."""

    name: str
    role: str
    values: Floats
    labels: list[Any] | None = None
    whole: bool = False

    def text(self, row: int) -> str:
        value = self.values[row]
        if self.labels is not None:
            return str(self.labels[int(value)])
        return str(int(value)) if self.whole else number(value)


def on_front(result: Result) -> Bools:
    return np.isin(result.evaluated.id, result.front.id)


def _best_first(result: Result) -> Ints:
    """The rows of `result.evaluated`: the front, the other feasible ones, the misses, then the failures."""
    evaluated = result.evaluated
    return np.lexsort((evaluated.minimized[:, 0], result.shortfall, ~on_front(result)))


def telling_rows(result: Result, most: int) -> Ints:
    """At most `most` rows of `result.evaluated`, best first, among which are those for any smaller `most`.

    The answer, the ends of the front and the best designs are favoured; the rest is an even sample.
    """
    evaluated, order = result.evaluated, _best_first(result)
    if len(evaluated) <= most:
        return order
    shuffled = np.random.default_rng(0).permutation(len(evaluated))
    F = np.where(evaluated.feasible[:, None], evaluated.minimized, np.inf)
    turn = np.full(len(evaluated), np.inf)
    for rows, every in (
        (shuffled, 2),
        (shuffled[on_front(result)[shuffled]], 1),
        (shuffled[evaluated.failed[shuffled]], 20),
        (order, 10),
        (F.argmin(axis=0), 0.01),
    ):
        turn[rows] = np.minimum(turn[rows], every * np.arange(len(rows)))
    turn[np.isin(evaluated.id, result.answer.id)] = -1
    return order[np.sort(np.argsort(turn[order], kind="stable")[:most])]


def affordable_rows(result: Result) -> int:
    definition = result.definition
    outputs = len(result.answer.outputs()) if len(result.answer) else len(definition.outputs)
    return max(
        MOST_CELLS // (len(definition.space) + 2 * len(definition.constraints) + outputs + 4), _LEAST_ROWS
    )


class Table:
    """`gauges` has a column for each limit, then one for each variable."""

    def __init__(self, result: Result, limits: Limits, designs: Designs) -> None:
        self._result, self._limits, self.designs = result, limits, designs
        parts = limits.gauges(designs), positions(result.definition.space, designs.X)
        self.level = np.rint(100 * np.hstack([part.level for part in parts])).astype(np.uint8)
        self.state = np.hstack([part.state for part in parts]).astype(np.uint8)
        #: The row of the answer, if there is one.
        self.answer = next(iter(np.flatnonzero(np.isin(designs.id, result.answer.id)).tolist()), None)

    @cached_property
    def columns(self) -> list[Column]:
        designs, definition, limits = self.designs, self._result.definition, self._limits
        objectives = [objective.text for objective in definition.objectives]
        shown = {name.strip("`") for name in objectives} | set(objectives)
        failures = designs.failures
        reasons = [failures[id].reason if id in failures else None for id in designs.id.tolist()]
        texts = [limit.text for limit in limits.all]
        return [
            Column("trial", "trial", designs.id.astype(float), whole=True),
            _of_any("status", "status", self._statuses()),
            *(Column(name, "objective", F) for name, F in zip(objectives, designs.F.T, strict=True)),
            *(_of_any(name, "output", Y) for name, Y in designs.outputs().items() if name not in shown),
            *map(_of_variable, definition.space.names, definition.space.variables.values(), designs.X.T),
            Column("seconds", "note", designs.end - designs.start),
            *([_of_any("failure", "note", reasons)] if failures else []),
            *(
                Column(text, "value", values)
                for text, values in zip(texts, limits.values(designs), strict=True)
            ),
            *(
                Column(text, "margin", 0.0 - excess)
                for text, excess in zip(texts, designs.excess.T, strict=True)
            ),
        ]

    def _statuses(self) -> list[str]:
        designs, result = self.designs, self._result
        statuses = np.select(
            [
                designs.failed,
                designs.origin == Origin.OUTSIDE,
                ~designs.feasible,
                np.isin(designs.id, result.front.id),
            ],
            [
                "failed",
                "not allowed",
                "infeasible",
                "on the front" if result.definition.objectives[1:] else "best",
            ],
            "feasible",
        )
        notes = np.where(designs.origin == Origin.PROPOSED, "", ", warm start")
        return list(map(str, np.strings.add(statuses, notes)))

    def having(self, role: str) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.role == role]

    def payload(self) -> dict[str, Any]:
        """Numbers travel as bytes, which keeps them exact, and costs little to write and to read."""
        return {
            "rows": len(self.designs),
            "answer": self.answer,
            "columns": [
                {"name": c.name, "role": c.role, "labels": c.labels, "whole": c.whole} for c in self.columns
            ],
            "states": [state.word for state in State],
            "values": b64encode(
                np.array([column.values for column in self.columns], "<f8").tobytes()
            ).decode(),
            "level": b64encode(self.level.tobytes()).decode(),
            "state": b64encode(self.state.tobytes()).decode(),
        }


def _of_variable(name: str, variable: Variable, values: Floats) -> Column:
    if isinstance(variable, Choice):
        return Column(name, "variable", values, [str(choice) for choice in variable.choices])
    return Column(name, "variable", values, whole=isinstance(variable, Integer))


def _of_any(name: str, role: str, cells: Any) -> Column:
    """Labels are sorted, so that their indices sort like them."""
    if isinstance(cells, np.ndarray) or not any(isinstance(cell, str | bool) for cell in cells):
        return Column(name, role, np.array(cells, dtype=float))
    texts = ["" if cell is None else str(cell)[:_LONGEST_TEXT] for cell in cells]
    index = {text: place for place, text in enumerate(sorted(set(texts)))}
    return Column(name, role, np.array([index[text] for text in texts], dtype=float), list(index))
