"""A record as a log of events, and back. docs/format.md describes the bytes."""

import json
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from parsimo.core.definition import Definition
from parsimo.core.outcome import Failure

from .record import Origin, Record

PROBLEM, SETTINGS, DESIGNS, RESULTS, FAILURES, EXTRAS = range(6)
EVENT_BYTES = 2**24

#: A kind, a header in JSON, and data.
Event = tuple[int, bytes, bytes]


class Mark(NamedTuple):
    """How much of a record is in the log."""

    definitions: int = 0
    changes: int = 0
    designs: int = 0
    results: int = 0
    failures: int = 0
    extras: int = 0

    @classmethod
    def end_of(cls, record: Record) -> "Mark":
        return cls(
            record.n_definitions,
            len(record.changes),
            len(record.X),
            len(record.results),
            len(record.failure_log),
            len(record.extras),
        )


def _header(value: object) -> bytes:
    return json.dumps(value).encode()


def events_since(record: Record, mark: Mark) -> Iterator[Event]:
    if mark.definitions < record.n_definitions:
        yield PROBLEM, _header(record.definition.to_json()), b""
    for change in record.changes[mark.changes :]:
        yield SETTINGS, _header(change), b""
    if len(record.X) > mark.designs:
        yield from _design_events(record, mark.designs)
    step = EVENT_BYTES // record.result_type.itemsize + 1
    for first in range(mark.results, len(record.results), step):
        yield RESULTS, b"", record.results.view[first : first + step].tobytes()
    if failures := record.failure_log[mark.failures :]:
        yield FAILURES, _header([[id, *(failure or ())] for id, failure in failures]), b""
    for header, data in record.extras.batches[mark.extras :]:
        yield EXTRAS, header, data


def _design_events(record: Record, first: int) -> Iterator[Event]:
    origin, X = record.origin.view, record.X.view
    step = EVENT_BYTES // X[0].nbytes + 1
    origin_changes = np.flatnonzero(np.diff(origin[first:])) + first + 1
    for start, end in pairwise(sorted({*range(first, len(X), step), *origin_changes.tolist(), len(X)})):
        columns = [X[start:end], *(column.view[start:end, None] for column in record.tags.values())]
        about = {"origin": int(origin[start]), "tags": list(record.tags)}
        if (scenario := record.scenario.view[start:end, None]).any():
            about["scenario"] = True
            columns.append(scenario)
        yield DESIGNS, _header(about), np.hstack(columns, dtype="<f8").tobytes()


def apply_events(record: Record | None, events: list[Event]) -> Record:
    """Append events to a record; the first event of a log makes one."""
    starts = [place for place, event in enumerate(events) if event[0] == PROBLEM]
    for start, end in pairwise(sorted({0, *starts, len(events)})):
        if events[start][0] == PROBLEM:
            definition = Definition.from_json(json.loads(events[start][1]))
            if record is None:
                record = Record(definition)
            else:
                record.restate(definition, keep_unused=False)
        if record is not None:
            _apply_under_one_definition(record, events[start:end])
    if record is None:
        raise ValueError("none states the problem")
    return record


def _apply_under_one_definition(record: Record, events: list[Event]) -> None:
    by_kind: list[list[Event]] = [[] for _ in range(EXTRAS + 1)]
    for event in events:
        by_kind[event[0]].append(event)
    n_var = len(record.definition.space)
    for header, alike in groupby(by_kind[DESIGNS], key=itemgetter(1)):
        about = json.loads(header)
        end = n_var + len(about["tags"])
        width = end + about.get("scenario", False)
        rows = np.frombuffer(b"".join(map(itemgetter(2), alike)), "<f8").reshape(-1, width)
        tags = dict(zip(about["tags"], rows[:, n_var:end].T, strict=True))
        record.add_designs(rows[:, :n_var], tags, Origin(about["origin"]), rows[:, end] if width > end else 0)
    record.add_results(np.frombuffer(b"".join(map(itemgetter(2), by_kind[RESULTS])), record.result_type))
    for _, header, _ in by_kind[SETTINGS]:
        record.set(**json.loads(header))
    for _, header, _ in by_kind[FAILURES]:
        record.add_failures({id: Failure(*fields) if fields else None for id, *fields in json.loads(header)})
    record.extras.batches += [(header, data) for _, header, data in by_kind[EXTRAS]]
