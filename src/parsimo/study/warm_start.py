"""Earlier results that a study starts from, free of charge."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from parsimo.core.definition import Definition
from parsimo.core.errors import InputError
from parsimo.journal.record import Origin
from parsimo.journal.store import is_database

from .designs import Designs
from .ledger import Ledger
from .result import Result, load
from .rows import blank_outputs, read_results, read_variable
from .sheets import Sheet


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

    # A row with no output at all was never evaluated. Of two rows for one design, a success counts.
    blank = blank_outputs(sheet, definition)
    evaluated = np.flatnonzero(~(blank.all(axis=1) & blank.any(axis=1)))
    evaluated = evaluated[np.argsort(np.isin(evaluated, list(outcome.failures)), kind="stable")]
    now = time.time()
    for id in record.pending().tolist():
        # A design that went out to a spreadsheet comes back rounded.
        same = np.isclose(X[evaluated], record.X.view[id], 1e-5 if id < record.handed_out else 0, 0).all(
            axis=1
        )
        if same.any():
            ledger.tell(np.array([id]), outcome[evaluated[same][:1].tolist()], now, now)
            evaluated = evaluated[~same]

    new = np.sort(evaluated[ledger.search.run.unseen(X[evaluated])])
    inside = definition.space.contains(X[new])
    inside[inside] = problem.allows(X[new[inside]])
    for origin, rows in ((Origin.IMPORTED, new[inside]), (Origin.OUTSIDE, new[~inside])):
        if len(rows):
            ledger.tell(record.add_designs(X[rows], {}, origin), outcome[rows.tolist()], now, now)


def _sheet(source: Any, definition: Definition) -> Sheet:
    name = "The warm start"
    if isinstance(source, str | os.PathLike):
        path, name = Path(source), str(source)
        if not is_database(path):
            return Sheet.read(path, [*definition.space.names, *definition.outputs])
        source = load(path)
    if isinstance(source, Result | Designs):
        designs = source.evaluated if isinstance(source, Result) else source
        failures = designs.failures
        # What failed for lack of a machine, or of an output that is no longer needed, may well work.
        lost = [id for id, failure in failures.items() if failure.kind in ("machine", "setup")]
        designs = designs.take(~np.isin(designs.id, lost))
        return Sheet.from_columns(name, designs.columns(), designs.id.tolist())
    if hasattr(source, "columns") and hasattr(source, "index"):
        return Sheet(
            name,
            list(source.columns),
            [column.to_numpy() for _, column in source.items()],
            list(source.index),
        )
    raise InputError(
        f"warm_start must be a CSV file, a DataFrame, a study file or a Result, not {source!r:.80}."
    )
