"""Tables of designs, read as spreadsheets save them and written so that text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from parsimo.core import limits
from parsimo.core.arrays import Floats
from parsimo.core.errors import InputError, closest, listed
from parsimo.core.text import from_spreadsheet, read_text, spreadsheet_safe

_TITLE_ROWS = 50
_MISSING = {"", "nan", "-nan", "na", "n/a", "none", "null", "failed", "fail", "error"}
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
#: Digits grouped by one mark, with the other as the decimal mark.
_NUMBER = {
    point: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d*)(?:[{point}]\d*)?(?:[ed][-+]?\d+)?"
    )
    for point, group in (".,", ",.")
}
_PLAIN = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"})


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", from_spreadsheet(name.strip()).casefold())


class Sheet:
    """Named columns whose cells are text or numbers, and that know which row of their source each is."""

    def __init__(
        self, source: str, header: Sequence[str], columns: Sequence[Any], rows: Sequence[object]
    ) -> None:
        self.source, self._rows = source, rows
        self.header = [from_spreadsheet(str(name).strip()) for name in header]
        self._columns = columns
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self.header):
            self._places.setdefault(_folded(name), []).append(place)
        self._used: set[int] = set()
        self._column_marks = cache(lambda name: _decimal_marks(self.texts(name)))

    @classmethod
    def from_columns(cls, source: str, columns: Mapping[Any, Any], rows: Sequence[object]) -> "Sheet":
        return cls(source, list(columns), [np.asarray(column) for column in columns.values()], rows)

    @classmethod
    def read(cls, path: Path, expected: Iterable[str]) -> "Sheet":
        """The header is the row that, split at some separator, holds most of the expected names."""
        text = read_text(path, limits.DATA_FILE_BYTES)
        names = {_folded(name) for name in expected}
        try:
            matches, skip, separator = max(
                (
                    (len(names & set(map(_folded, row))), -index, separator)
                    for separator in ",;\t|"
                    for index, row in enumerate(islice(_reader(text, separator), _TITLE_ROWS))
                ),
                key=lambda found: found[:2],
                default=(0, 0, ","),
            )
            if not matches:
                raise InputError(f"{path} has no header row with the columns {listed(expected)}. Add one.")
            reader = _reader(text, separator)
            header = next(islice(reader, -skip, None))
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
        return cls(str(path), header[:width], columns, [line for line, _ in numbered])

    def __len__(self) -> int:
        return len(self._rows)

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, row {self._rows[row]}: {problem} Nothing was changed.")

    def _place(self, name: str) -> int | None:
        places = self._places.get(_folded(name), [])
        places = [place for place in places if self.header[place] == name] or places
        if len(places) > 1:
            raise InputError(f'{self.source} has {len(places)} columns named "{name}". Keep one.')
        return places[0] if places else None

    def __contains__(self, name: str) -> bool:
        return self._place(name) is not None

    def require(self, names: Iterable[str]) -> None:
        """Also keeps "V" from being read for "v" when both are wanted."""
        taken: dict[int | None, str] = {}
        for name in sorted(names, key=lambda name: name not in self.header):
            if (place := self._place(name)) is None or place in taken:
                match = closest(name, set(self.header) - set(taken.values()))
                remedy = f'Rename "{match}" if that is it.' if match else f"It has {listed(self.header)}."
                raise InputError(f'{self.source} has no column "{name}". {remedy}')
            taken[place] = name

    def _cells(self, name: str) -> Any:
        place = self._place(name)
        if place is None:
            return [""] * len(self)
        self._used.add(place)
        return self._columns[place]

    def unused(self) -> list[str]:
        return [name for place, name in enumerate(self.header) if name and place not in self._used]

    def texts(self, name: str) -> list[str]:
        """A missing column is all blank."""
        cells = self._cells(name)
        cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
        return [
            ""
            if (str(cell) in ("nan", "<NA>") and not isinstance(cell, str)) or cell is None
            else from_spreadsheet(str(cell).strip())
            for cell in cells
        ]

    def numbers(self, name: str) -> Floats:
        """NaN where a cell is blank or says that there is no value."""
        cells = self._cells(name)
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
            return cells.astype(float)
        texts = self.texts(name)
        if "," not in self._marks and "_" not in "".join(texts):
            try:
                return np.array(texts, dtype=float)
            except ValueError:
                pass  # cell by cell, to read what NumPy cannot or to name the row
        return np.array([self.number(row, name, text) for row, text in enumerate(texts)])

    def number(self, row: int, name: str, text: str) -> float:
        plain = text.translate(_PLAIN).lower()
        if plain in _MISSING or _SHEET_ERROR.fullmatch(text):
            return np.nan
        if plain.lstrip("+-") in ("inf", "infinity"):
            return float(plain)
        readings = _readings(plain)
        if not readings:
            raise self.error(
                row, f'{name} is "{text:.80}", which is not a number. Write it as 1.5e3, without a unit.'
            )
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        # Other columns can confirm a decimal mark, but only its own can make it a thousands mark.
        mark = "," if "," in plain else "."
        marks = self._column_marks(name) or ({mark} if (self._marks or {"."}) == {mark} else set())
        if len(marks) != 1:
            options = " or ".join(f"{value:g}" for value in readings.values())
            raise self.error(
                row,
                f'{name} is "{text}", which could be {options}. Use decimal points, without thousands marks.',
            )
        return readings[next(iter(marks))]

    @cached_property
    def _marks(self) -> set[str]:
        """Those of the whole sheet. Without a comma anywhere, it is the point."""
        columns = [c for c in self._columns if not isinstance(c, np.ndarray) or c.dtype.kind in "OU"]
        cells = [cell for column in columns for cell in column if isinstance(cell, str)]
        return _decimal_marks(cells) if any("," in cell for cell in cells) else {"."}


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the cells show beyond doubt."""
    found = (_readings(cell.strip().translate(_PLAIN).lower()) for cell in set(cells))
    return {next(iter(readings)) for readings in found if len(readings) == 1}


def _readings(text: str) -> dict[str, float]:
    """What the text means under each decimal mark that fits it."""
    readings = {}
    for point, pattern in _NUMBER.items():
        if pattern.fullmatch(text) and re.match(r"[-+]?[.,]?\d", text):
            readings[point] = float(
                re.sub(rf"[^\d{point}ed+-]", "", text).replace(",", ".").replace("d", "e")
            )
    return readings


def _reader(text: str, separator: str) -> Any:
    return csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=separator != "\t"
    )


def write_csv(columns: Mapping[str, Any], stream: TextIO, header: bool = True) -> None:
    """Numbers keep every digit, and a value that did not arrive is blank."""
    writer = csv.writer(stream, lineterminator="\n")
    if header:
        writer.writerow(map(spreadsheet_safe, columns))
    writer.writerows(zip(*map(_csv_cells, columns.values()), strict=True))


def _csv_cells(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "biuf" and not np.isnan(column).any():
            return column.tolist()  # type: ignore[no-any-return]
        column = column.tolist()
    return [
        spreadsheet_safe(cell.replace("\r", " ")) if isinstance(cell, str) else cell if cell == cell else None
        for cell in column
    ]
