"""Earlier results that a study starts from, free of charge."""

import os
import time
from contextlib import suppress
from typing import Any

import numpy as np

from parsimo.core.arrays import Floats, Ints
from parsimo.core.definition import Definition
from parsimo.core.errors import InputError
from parsimo.core.outcome import Outcome
from parsimo.core.reading import user_path
from parsimo.journal.record import Origin, Record
from parsimo.journal.store import is_database
from parsimo.tables.csv_input import read_csv
from parsimo.tables.headings import folded_name
from parsimo.tables.rows import blank_outputs, own_column, read_results, read_variable
from parsimo.tables.sheets import Sheet

from .designs import Designs
from .failures import lacks_outputs
from .ledger import Ledger
from .result import Result, load
from .telling import Contradiction, add_news, is_news, within_reach

_ROUNDING, _LAST_DIGITS = 1e-5, 1e-13


def add_warm_start(ledger: Ledger, source: Any) -> None:
    """Rows that the study already holds are skipped, so a resumed run can name the same source."""
    if source is None:
        return
    problem, record = ledger.problem, ledger.record
    definition = problem.definition
    sheet = _sheet(source, definition)
    sheet.require([*definition.space.names, *definition.outputs])
    X = np.column_stack([read_variable(sheet, name, definition) for name in definition.space.names])
    outcome = read_results(sheet, definition)
    record.judge(X, np.arange(len(X)), outcome)

    # A row with no output at all was never evaluated. Of two rows for one design, a success counts.
    blank = blank_outputs(sheet, definition)
    evaluated = np.flatnonzero(~(blank.all(axis=1) & blank.any(axis=1)))
    evaluated = evaluated[np.argsort(np.isin(evaluated, list(outcome.failures)), kind="stable")]
    now = time.time()
    answers, evaluated = _answers(record, X, evaluated, outcome)
    if answers:
        add_news(ledger, np.array(list(answers)), outcome[list(answers.values())], now, now)

    new = np.sort(evaluated[ledger.search.run.unseen(X[evaluated])])
    inside = definition.space.contains(X[new])
    inside[inside] = problem.allows(X[new[inside]])
    for origin, rows in ((Origin.IMPORTED, new[inside]), (Origin.OUTSIDE, new[~inside])):
        if len(rows):
            ledger.tell(record.add_designs(X[rows], {}, origin), outcome[rows.tolist()], now, now)
    sheet.notes.log()


def _answers(record: Record, X: Floats, rows: Ints, outcome: Outcome) -> tuple[dict[int, int], Ints]:
    """The row for each of the study's designs that is pending or has failed, and the other `rows`."""
    waiting = [*record.pending().tolist(), *record.failures]
    if not waiting:
        return {}, rows
    space, answers, used = record.definition.space, {}, np.zeros(len(rows), bool)
    reach = _ROUNDING * np.maximum(abs(space.low), abs(space.high))
    for id, near in zip(waiting, within_reach(X[rows], record.X.view[waiting], reach), strict=True):
        # A design that went out to a spreadsheet comes back rounded.
        slack = _ROUNDING if id < record.handed_out else _LAST_DIGITS
        same = [i for i in near if not used[i] and np.allclose(X[rows[i]], record.X.view[id], slack, 0)]
        if not same:
            continue
        used[same], row = True, int(rows[same[0]])
        with suppress(Contradiction):  # the study's own result stands
            if is_news(record, id, outcome.Y[row], row in outcome.failures):
                answers[id] = row
    return answers, rows[~used]


def _sheet(source: Any, definition: Definition) -> Sheet:
    name, expected = "The warm start", [*definition.space.names, *definition.outputs]
    if isinstance(source, str | os.PathLike):
        path, name = user_path("warm_start", source), str(source)
        if not is_database(path):
            return read_csv(path, expected)
        source = load(path)
    if isinstance(source, Result | Designs):
        columns, rows = _of_study(
            source.evaluated if isinstance(source, Result) else source, definition, name
        )
        return Sheet(name, list(columns), list(map(np.asarray, columns.values())), rows, expected)
    if hasattr(source, "columns") and hasattr(source, "index"):
        arrays = [column.to_numpy() for _, column in source.items()]
        return Sheet(name, list(source.columns), arrays, list(source.index), expected)
    raise InputError(
        f"warm_start must be a CSV file, a DataFrame, a study file or a Result, not {source!r:.80}."
    )


def _of_study(designs: Designs, definition: Definition, name: str) -> tuple[dict[str, Any], list[int]]:
    """Its columns and trial numbers, as far as they hold for the new definition."""
    kept = set(map(folded_name, [*definition.space.names, *definition.outputs]))
    for dropped in (axis for axis in designs.definition.space.axes if folded_name(axis) not in kept):
        raise InputError(
            f'{name} varied "{dropped}", which this study lacks, so its results do not hold here. '
            "Keep that variable, with equal bounds or a single choice to fix it."
        )
    # What failed for lack of a machine, or through a mistake in the set-up, may well work.
    lost = [id for id, failure in designs.failures.items() if failure.kind in ("machine", "setup")]
    designs = designs.take(~np.isin(designs.id, lost))
    columns = designs.columns()
    # An output that was missing may be needed no longer, or have been misspelled.
    reasons = columns[own_column("failure", [*designs.definition.space.names, *designs.outputs()])]
    needed = [np.asarray(columns[output], dtype=object) for output in definition.outputs if output in columns]
    for row, reason in enumerate(reasons):
        if lacks_outputs(reason) and all(_is_given(column[row]) for column in needed):
            reasons[row] = ""
    return columns, designs.id.tolist()


def _is_given(value: Any) -> bool:
    return value is not None and value == value
