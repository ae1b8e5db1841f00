"""The whole of a study in memory, as columns. It is only ever appended to."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parsimo.core.arrays import Floats, Ints
from parsimo.core.definition import Definition
from parsimo.core.growing import Growing
from parsimo.core.outcome import Failure, Outcome


class Origin(IntEnum):
    PROPOSED = 0
    IMPORTED = 1
    #: Imported, but outside the bounds or against a rule: never recommended.
    OUTSIDE = 2


class Record:
    """A design's id is its row in `X`. Results stand in the order of their arrival."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        #: The algorithm, seed, budget and how the last run ended. `changes` holds every update in order.
        self.settings: dict[str, Any] = {}
        self.changes: list[dict[str, Any]] = []

        self.X = Growing(len(definition.space))
        self.origin = Growing(dtype=np.int8)
        self.tags: dict[str, Growing] = {}
        #: Each design's row in `results`, or -1.
        self.result_row = Growing(dtype=np.intp)
        self.n_proposed = 0

        self.result_type = np.dtype(
            [
                ("id", "<i8"),
                ("start", "<f8"),
                ("end", "<f8"),
                ("worker", "<i4"),
                ("failed", "<i4"),
                ("Y", "<f8", (len(definition.outputs),)),
            ]
        )
        self.results = Growing(dtype=self.result_type)
        self.failures: dict[int, Failure] = {}
        #: Every entry ever made in `failures`, in order.
        self.failure_log: list[tuple[int, Failure]] = []
        #: JSON texts of [first row, {name: values}], parsed only when someone asks for them.
        self.extras: list[str] = []
        self._first_pending = 0

    @property
    def n_pending(self) -> int:
        return len(self.X) - len(self.results)

    @property
    def n_evaluated(self) -> int:
        return self.n_proposed - self.n_pending

    @property
    def handed_out(self) -> int:
        """Designs below this id were given out by `ask`. The rest of a generation waits its turn."""
        return int(self.settings.get("handed_out", 0))

    def awaited(self) -> Ints:
        """The designs that were given out and have no result yet."""
        ids = self.pending()
        return ids[ids < self.handed_out]

    def is_trial(self, id: int) -> bool:
        """Whether someone can have a result for this id."""
        proposed = 0 <= id < len(self.X) and self.origin.view[id] == Origin.PROPOSED.value
        return bool(proposed and (id < self.handed_out or self.result_row.view[id] >= 0))

    def pending(self) -> Ints:
        ids = np.flatnonzero(self.result_row.view[self._first_pending :] < 0) + self._first_pending
        self._first_pending = int(ids[0]) if len(ids) else len(self.X)
        return ids

    def set(self, **settings: Any) -> None:
        changed = {key: value for key, value in settings.items() if self.settings.get(key) != value}
        if changed:
            self.settings.update(changed)
            self.changes.append(changed)

    def add_designs(self, X: Floats, tags: Mapping[str, Floats], origin: Origin = Origin.PROPOSED) -> Ints:
        first, count = len(self.X), len(X)
        for name in tags:
            if name not in self.tags:
                self.tags[name] = Growing()
                self.tags[name].append(np.nan, first)
        for name, column in self.tags.items():
            column.append(tags.get(name, np.nan), count)
        self.X.append(X, count)
        self.origin.append(origin.value, count)
        self.result_row.append(-1, count)
        self.n_proposed += count if origin is Origin.PROPOSED else 0
        return np.arange(first, first + count)

    def add_outcome(self, ids: Ints, outcome: Outcome, start: float, end: float, worker: int = 0) -> None:
        if outcome.extras:
            self.extras.append(json.dumps([len(self.results), outcome.extras]))
        rows = np.zeros(len(ids), self.result_type)
        rows["id"], rows["start"], rows["end"], rows["worker"], rows["Y"] = ids, start, end, worker, outcome.Y
        if outcome.failures:
            rows["failed"][list(outcome.failures)] = 1
            rows["Y"][np.isinf(rows["Y"])] = np.nan
            self.add_failures({int(ids[row]): failure for row, failure in outcome.failures.items()})
        self.add_results(rows)

    def add_failures(self, failures: Mapping[int, Failure]) -> None:
        self.failures.update(failures)
        self.failure_log += failures.items()

    def add_results(self, rows: NDArray[np.void]) -> None:
        self.result_row.view[rows["id"]] = np.arange(len(self.results), len(self.results) + len(rows))
        self.results.append(rows, len(rows))

    def extra_columns(self, rows: Ints) -> dict[str, list[Any]]:
        """The outputs that no objective or limit uses, for some result rows, with None for gaps."""
        batches = self.extras
        if len(rows) == 1:
            before = bisect_right(batches, rows[0], key=lambda text: json.loads(text)[0])
            batches = batches[before - 1 : before]
        columns: dict[str, list[Any]] = defaultdict(lambda: [None] * len(self.results))
        for first, named in json.loads(f"[{','.join(batches)}]"):
            for name, values in named.items():
                columns[name][first : first + len(values)] = values
        return {name: [column[row] for row in rows.tolist()] for name, column in columns.items()}
