"""CSV as spreadsheets save it: with any separator, title rows and ragged rows."""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from parsimo.core import limits
from parsimo.core.errors import InputError, listed
from parsimo.core.reading import read_text

from .sheets import Sheet, folded_name

_TITLE_ROWS = 50


def read_csv(path: Path, expected: Sequence[str]) -> Sheet:
    text = read_text(path, limits.DATA_FILE_BYTES)
    try:
        matches, place, separator = _find_header(text, expected)
        if not matches:
            raise InputError(f"{path} has no header row with the columns {listed(expected)}. Add one.")
        reader = _reader(text, separator)
        header = next(islice(reader, place, None))
        numbered = [(reader.line_num, row) for row in reader if "".join(row).strip() and row != header]
    except csv.Error as error:
        raise InputError(f"{path} is not readable as CSV: {error}. Save it again as CSV.") from None
    width = len(header)
    while not header[width - 1].strip():
        width -= 1
    for line, row in numbered:
        if len(row) != width:
            if "".join(row[len(header) :]).strip() or (separator == "," and "".join(row[width:]).strip()):
                raise InputError(
                    f"{path}, row {line} has {len(row)} cells but the header has {width}. "
                    "Put quotes around decimal commas, or save the file with semicolons. Nothing was changed."
                )
            row[:] = [*row, *[""] * width][:width]
    columns = list(zip(*(row for _, row in numbered), strict=True)) or [()] * width
    return Sheet(str(path), header[:width], columns, [line for line, _ in numbered], expected)


def _find_header(text: str, expected: Sequence[str]) -> tuple[int, int, str]:
    """The first row that, split at some separator, holds most of the names: how many, where, and which."""
    names = set(map(folded_name, expected))
    candidates = (
        (len(names & set(map(folded_name, row))), place, separator)
        for separator in ",;\t|"
        for place, row in enumerate(islice(_reader(text, separator), _TITLE_ROWS))
    )
    return max(candidates, key=lambda found: (found[0], -found[1]), default=(0, 0, ","))


def _reader(text: str, separator: str) -> Any:
    return csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=separator != "\t"
    )
