"""Matches the rows of a file of results with the trials that were given out."""

from pathlib import Path

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.outcome import Outcome
from parsimo.core.variables import Real
from parsimo.journal.record import Record
from parsimo.tables.csv_input import read_csv
from parsimo.tables.rows import blank_outputs, column_name, read_results, read_variable
from parsimo.tables.sheets import Sheet

from .telling import Contradiction, are_alike, is_news, within_reach

#: Spreadsheets save numbers as they show them, so a design comes back rounded: by these shares.
_OF_VALUE, _OF_RANGE = 5e-3, 1e-3


def match_results(path: Path, record: Record) -> tuple[Ints, Outcome]:
    """The trials that the file has news for. Rows with no outputs yet are left for later."""
    definition, space = record.definition, record.definition.space
    trial = column_name("trial", definition)
    sheet = read_csv(path, [trial, *space.names, *definition.outputs])
    if not all(name in sheet for name in space.names):
        sheet.require([trial])
    X = np.full((len(sheet), len(space)), np.nan)
    for column, name in enumerate(space.names):
        if name in sheet:
            X[:, column] = read_variable(sheet, name, definition)
    outcome, blank = read_results(sheet, definition), blank_outputs(sheet, definition)
    for row, column in np.argwhere(blank & ~blank.all(axis=1, keepdims=True)).tolist():
        name = definition.outputs[column]
        raise sheet.error(row, f'{name} is blank. Fill it in, or write "failed" if there is no value.')

    rows = np.flatnonzero(~blank.any(axis=1)).tolist()
    if trial in sheet:
        numbers = sheet.numbers(trial)
        ids = [_by_number(sheet, row, numbers[row], X[row], record) for row in rows]
    else:
        reach = (_OF_VALUE + _OF_RANGE) * (space.high - space.low)
        near = within_reach(record.X.view[: record.handed_out], X[rows], reach)
        ids = [_by_design(sheet, row, X[row], found, record) for row, found in zip(rows, near, strict=True)]
    return _news(sheet, rows, np.array(ids, dtype=np.intp), outcome[rows], record)


def _news(sheet: Sheet, rows: list[int], ids: Ints, outcome: Outcome, record: Record) -> tuple[Ints, Outcome]:
    """Of a failure and a success for one trial, the success counts."""
    record.judge(record.X.view, ids, outcome)
    first: dict[int, int] = {}
    news = []
    for place in sorted(range(len(ids)), key=outcome.failures.__contains__):
        id, y, failed = int(ids[place]), outcome.Y[place], place in outcome.failures
        try:
            if first.setdefault(id, place) == place:
                news += [place] * is_news(record, id, y, failed)
            elif not failed and not are_alike(y, outcome.Y[first[id]]):
                raise Contradiction
        except Contradiction:
            problem = f"trial {id} already has another result. Delete the row that is wrong."
            raise sheet.error(rows[place], problem) from None
    return ids[sorted(news)], outcome[sorted(news)]


def _agrees(designs: Floats, x: Floats, record: Record) -> Bools:
    """For each number, whether `x` is that of the design, rounded, or is not given."""
    space = record.definition.space
    slack = [
        (_OF_VALUE, 0 if variable.log else _OF_RANGE * (variable.high - variable.low))
        if isinstance(variable, Real)
        else (0, 0)
        for variable in space.variables.values()
    ]
    relative, absolute = np.transpose(slack)
    return np.asarray(
        np.isnan(x) | (abs(designs - x) <= relative * np.minimum(abs(x), space.high - space.low) + absolute)
    )


def _by_number(sheet: Sheet, row: int, number: float, x: Floats, record: Record) -> int:
    if not float(number).is_integer() or not record.is_trial(int(number)):
        raise sheet.error(row, f"the study has no trial {number:g}. Add other designs with --warm-start.")
    design = record.X.view[int(number)]
    for column in np.flatnonzero(~_agrees(design, x, record)).tolist():
        name, space = record.definition.space.names[column], record.definition.space
        raise sheet.error(
            row,
            f"{name} was {space.design(design)[name]} in trial {number:g}, and is something else here. "
            "Check the trial number; add a design that you changed with --warm-start.",
        )
    return int(number)


def _by_design(sheet: Sheet, row: int, x: Floats, near: list[int], record: Record) -> int:
    ids = [id for id in near if record.is_trial(id)]
    designs = record.X.view[ids]
    exact = np.flatnonzero(np.isclose(designs, x, 1e-12, 0).all(axis=1))
    matches = exact if len(exact) else np.flatnonzero(_agrees(designs, x, record).all(axis=1))
    if len(matches) != 1:
        found = "several trials" if len(matches) else "no trial"
        raise sheet.error(
            row, f"the design matches {found}. Keep the trial column, or add new designs with --warm-start."
        )
    return ids[int(matches[0])]
