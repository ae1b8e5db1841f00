"""Matches the rows of a file of results with the trials that were given out."""

from pathlib import Path

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.outcome import Outcome
from parsimo.core.variables import Real
from parsimo.journal.record import Record

from .rows import blank_outputs, column_name, read_results, read_variable
from .sheets import Sheet

#: Spreadsheets save numbers as they show them, so a design comes back rounded.
_ROUNDING = 5e-3


def match_results(path: Path, record: Record) -> tuple[Ints, Outcome]:
    """The pending trials that the file has results for. Rows with no outputs yet are left for later."""
    definition, space = record.definition, record.definition.space
    trial = column_name("trial", definition)
    sheet = Sheet.read(path, [trial, *space.names, *definition.outputs])
    if trial not in sheet and not all(name in sheet for name in space.names):
        sheet.require([trial])
    X = np.full((len(sheet), len(space)), np.nan)
    for column, name in enumerate(space.names):
        if name in sheet and (
            name in sheet.header or name.casefold() not in map(str.casefold, definition.outputs)
        ):
            X[:, column] = read_variable(sheet, name, definition)
    numbers = sheet.numbers(trial) if trial in sheet else None
    outcome, blank = read_results(sheet, definition), blank_outputs(sheet, definition)

    rows_by_id: dict[int, int] = {}
    for row in range(len(sheet)):
        if blank[row].any():
            if blank[row].all():
                continue
            name = definition.outputs[blank[row].argmax()]
            raise sheet.error(row, f'{name} is blank. Fill it in, or write "failed" if there is no value.')
        id = (
            _by_design(sheet, row, X[row], record)
            if numbers is None
            else _by_number(sheet, row, numbers[row], X[row], record)
        )
        told = record.result_row.view[id]
        earlier = record.results.view["Y"][told] if told >= 0 else outcome.Y[rows_by_id.setdefault(id, row)]
        if (
            not np.allclose(
                earlier, np.where(np.isinf(outcome.Y[row]), np.nan, outcome.Y[row]), 1e-9, 0, equal_nan=True
            )
            and rows_by_id.get(id) != row
        ):
            raise sheet.error(row, f"trial {id} already has another result. Delete the row that is wrong.")
    return np.array(list(rows_by_id), dtype=np.intp), outcome[list(rows_by_id.values())]


def _agrees(designs: Floats, x: Floats, record: Record) -> Bools:
    """For each number, whether `x` is that of the design, rounded, or is not given."""
    space = record.definition.space
    slack = [
        (_ROUNDING, 0 if variable.log else _ROUNDING / 5 * (variable.high - variable.low))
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


def _by_design(sheet: Sheet, row: int, x: Floats, record: Record) -> int:
    designs = record.X.view[: record.handed_out]
    exact = np.flatnonzero(np.isclose(designs, x, 1e-12, 0).all(axis=1))
    matches = exact if len(exact) else np.flatnonzero(_agrees(designs, x, record).all(axis=1))
    if len(matches) != 1:
        found = "several trials" if len(matches) else "no trial"
        raise sheet.error(
            row, f"the design matches {found}. Keep the trial column, or add new designs with --warm-start."
        )
    return int(matches[0])
