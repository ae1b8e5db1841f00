"""CSV in which text stays text, whichever spreadsheet opens it."""

import csv
from collections.abc import Mapping
from io import TextIOWrapper
from typing import Any, TextIO

import numpy as np

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def spreadsheet_safe(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return (
        f"'{text}" if text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS) else text
    )


def from_spreadsheet(text: str) -> str:
    """The inverse of `spreadsheet_safe`."""
    return text[1:] if text.startswith("'") and spreadsheet_safe(text[1:]) == text else text


def write_csv(columns: Mapping[str, Any], stream: TextIO) -> None:
    """Numbers keep every digit, and a value that did not arrive is blank."""
    if isinstance(stream, TextIOWrapper):  # a failure may quote a file name that is no valid text
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(spreadsheet_safe, columns))
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))


def _cells(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "biuf" and not np.isnan(column).any():
            return column.tolist()  # type: ignore[no-any-return]
        column = column.tolist()
    return [
        spreadsheet_safe(cell.replace("\r", " ")) if isinstance(cell, str) else cell if cell == cell else None
        for cell in column
    ]
