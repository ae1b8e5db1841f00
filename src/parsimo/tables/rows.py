"""Designs and results out of a sheet's columns."""

from collections.abc import Iterable

import numpy as np

from parsimo.core.arrays import Bools, Floats
from parsimo.core.definition import Definition
from parsimo.core.errors import suggest
from parsimo.core.outcome import Failure, Outcome, read_outputs
from parsimo.core.variables import Choice, Integer

from .headings import folded
from .sheets import Sheet

_OWN_COLUMNS = ("trial", "feasible", "failure", "imported", "seconds")
_NO_FAILURE = {
    "0",
    "0.0",
    "n",
    "no",
    "false",
    "none",
    "null",
    "nan",
    "na",
    "n/a",
    "ok",
    "-",
    "\u2013",
    "\u2014",
}


def own_column(name: str, taken: Iterable[str]) -> str:
    """The name of a column that parsimo adds, which gives way to the user's names."""
    folded = {other.casefold() for other in taken}
    while name in folded:
        name = f"_{name}"
    return name


def column_name(name: str, definition: Definition) -> str:
    return own_column(name, [*definition.space.names, *definition.outputs])


def read_variable(sheet: Sheet, name: str, definition: Definition) -> Floats:
    variable = definition.space.variables[name]
    if isinstance(variable, Choice):
        return _read_choices(sheet, name, variable)
    values = sheet.numbers(name)
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        raise sheet.error(row, f"{name} has no value. Fill it in, or delete the row.")
    if isinstance(variable, Integer):
        for row in np.flatnonzero(values % 1).tolist():
            raise sheet.error(row, f"{name} is {values[row]:g}, but it must be a whole number.")
    return values


def _read_choices(sheet: Sheet, name: str, variable: Choice) -> Floats:
    """Spreadsheets change the case of text and the form of numbers."""
    written = ["" if choice is None else str(choice).strip() for choice in variable.choices]
    numeric = [choice for choice in variable.choices if isinstance(choice, int | float)]

    def index(row: int, text: str) -> int:
        alike = [i for i, choice in enumerate(written) if folded(choice) == folded(text)]
        if text in written or len(alike) == 1:
            return written.index(text) if text in written else alike[0]
        if numeric and any(map(str.isdigit, text)) and (number := sheet.number(row, name, text)) in numeric:
            return variable.choices.index(number)
        raise sheet.error(row, f'{name} is "{text:.80}", which is not a choice. {suggest(text, written)}')

    known: dict[str, int] = {}
    texts = sheet.texts(name)
    for row, text in enumerate(texts):
        if text not in known:
            known[text] = index(row, text)
    return np.array([known[text] for text in texts], dtype=float)


def _stated_failures(sheet: Sheet, definition: Definition) -> list[str]:
    texts = sheet.texts(column_name("failure", definition))
    return ["" if text.casefold() in _NO_FAILURE else text for text in texts]


def read_results(sheet: Sheet, definition: Definition) -> Outcome:
    """A row has failed if it says so or lacks an output. Read the variables first: the rest are extras."""
    sheet.require(definition.outputs)
    Y = np.reshape(
        [sheet.numbers(name) for name in definition.outputs], (len(definition.outputs), len(sheet))
    ).T
    outcome = read_outputs(Y, len(sheet), definition.outputs, by_name=False)
    for row, reason in enumerate(_stated_failures(sheet, definition)):
        if reason:
            outcome.failures[row] = Failure(reason)
    own = {column_name(name, definition) for name in _OWN_COLUMNS}
    for name in sheet.unused():
        if name.casefold() not in own:
            try:
                cells = [None if np.isnan(value) else value for value in sheet.numbers(name).tolist()]
            except ValueError:
                cells = [text or None for text in sheet.texts(name)]
            outcome.extras[name] = cells
    return outcome


def blank_outputs(sheet: Sheet, definition: Definition) -> Bools:
    """For each row and output, whether nothing at all is written: no value, and no failure."""
    unexplained = np.array([not text for text in _stated_failures(sheet, definition)], dtype=bool)
    blank = [[not text for text in sheet.texts(name)] for name in definition.outputs]
    by_output = np.array(blank, dtype=bool).reshape(len(definition.outputs), len(sheet))
    return np.asarray((by_output & unexplained).T)
