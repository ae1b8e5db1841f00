"""Finds a column of the tables in a log, by its heading or its number."""

import math
import re
from collections.abc import Iterator

from .quantities import COMMON_UNIT, Quantity, read_number, starts_as_number
from .sightings import Sighting

_LINE = re.compile(r"^.*\S.*", re.MULTILINE)
_WORD = re.compile(r"\S+")
#: Fortran leaves no space before a minus sign that fills its field.
_NO_GAP = re.compile(r"-(?<=[\d.]-)(?=\d*\.\d)")
_HEADING = re.compile(r'"[^"]*"|[^\s#]\S*(?: ?[(\[][^\s()\[\]]*[)\]](?!\S))?')
_WITH_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]")
_RULE = re.compile(r"[-=_+|:*#\s]*")


def _cells(line: str, mark: str | None) -> list[str]:
    if mark is None:
        line = line.replace("(", " ").replace(")", " ")  # OpenFOAM brackets its vectors
        return _NO_GAP.sub(" -", line).split()
    return [cell.strip().strip('"') for cell in line.strip().strip("|").removesuffix(mark).split(mark)]


def _mark(line: str) -> str | None:
    """What sets the cells apart, if not spaces. A comma inside brackets belongs to a name such as v(a,b)."""
    return next((mark for mark in ";|," if mark in re.sub(r"\([^()]*\)", "", line)), None)


def _sighting(place: int, cell: str, mark: str | None, unit: str = "") -> Sighting:
    number = read_number(cell.replace(",", ".") if mark == ";" else cell)
    return Sighting(place, None if number is None else Quantity(number, unit), cell)


def by_number(text: str, number: int) -> Iterator[Sighting]:
    """From each line of numbers, counting from 1. A row of another width belongs to another table."""
    width = None
    for line in _LINE.finditer(text):
        if starts_as_number(line[0].lstrip('|"')):
            cells = _cells(line[0], mark := _mark(line[0]))
            if len(cells) == width or all(not cell or _sighting(0, cell, mark).quantity for cell in cells):
                width = width or len(cells)
                cell = cells[number - 1] if number <= len(cells) else ""
                other = "" if len(cells) == width else f"a row of {len(cells)} numbers, after rows of {width}"
                yield _sighting(line.start(), cell, mark)._replace(qualifier=other)


def by_heading(text: str, heading: str) -> Iterator[Sighting]:
    """From the rows under each line that has this heading."""
    header: _Header | None = None
    interruption = ""
    for line in _LINE.finditer(text):
        if heading.lower() in line[0].lower() and (found := _Header(line[0], heading)).column >= 0:
            header, interruption = found, ""
        elif header and not _RULE.fullmatch(line[0]):
            cells = _cells(line[0], header.mark)
            if header.is_row(cells):
                if not interruption:
                    yield header.read(line, cells)
                elif len(cells) == header.width and all(map(starts_as_number, cells)):
                    yield Sighting(line.start(), None, line[0].strip(), f'more rows after "{interruption}"')
            elif not header.width:
                is_note = header.takes_units(line[0]) or line[0].lstrip().startswith("#")
                header = header if is_note else None
            elif len(_Header(line[0], heading).names) == len(header.names):
                header = None  # another table begins
            else:
                interruption = interruption or line[0].strip()[:60]


class _Header:
    def __init__(self, line: str, heading: str) -> None:
        self.mark = _mark(line)
        line = re.sub(r"^\s*#", lambda comment: " " * len(comment[0]), line)
        if self.mark or "\t" in line.strip():
            self.names = _cells(line, self.mark or "\t")
        else:
            self.names = [name.strip('"') for name in _HEADING.findall(line)]
            if " " in heading and heading not in self.names:
                self.names = re.split(r"\s{2,}", line.strip())
        self.column, self.unit, self.width, self.span = -1, "", 0, (0, 0)
        exact_case = len(heading) == 1 or any(re.split(r" ?[(\[]", name)[0] == heading for name in self.names)
        for column, name in enumerate(self.names):
            named = _WITH_UNIT.fullmatch(name)
            bare, unit = named.groups() if named and COMMON_UNIT.fullmatch(named[2]) else (name, "")
            spellings = (name, bare) if exact_case else (name.lower(), bare.lower())
            if (heading if exact_case else heading.lower()) in spellings and "=" not in self.names:
                self.is_repeated = self.names.count(name) > 1
                self.column, self.unit = column, unit.strip("-")
                at = re.search(rf"(?<!\S){re.escape(name)}(?!\S)", line)
                self.span = at.span() if at else (0, 0)
                break

    def is_row(self, cells: list[str]) -> bool:
        """Numbers, or numbers and labels in a row as wide as the header."""
        is_full = len(cells) == (self.width or len(self.names)) and "=" not in cells
        numbers = map(starts_as_number, filter(None, cells))
        return any(numbers) if is_full else any(cells) and all(numbers)

    def takes_units(self, line: str) -> bool:
        units = [unit.strip("()[]") for unit in (_cells(line, self.mark) if self.mark else line.split())]
        if len(units) == len(self.names) and COMMON_UNIT.fullmatch(units[self.column]):
            self.unit = units[self.column].strip("-")
        return len(units) == len(self.names) or any(map(COMMON_UNIT.fullmatch, units))

    def read(self, line: re.Match[str], cells: list[str]) -> Sighting:
        self.width = self.width or len(cells)
        if self.is_repeated:
            return Sighting(line.start(), None, line[0].strip(), "two columns with that heading")
        if len(cells) != self.width:
            return Sighting(line.start(), Quantity(math.nan), line[0].strip())
        if len(cells) == len(self.names):
            return _sighting(line.start(), cells[self.column], self.mark, self.unit)
        # Headings of several words: only the cell that stands under this one can be meant.
        start, end = self.span
        under = [cell[0] for cell in _WORD.finditer(line[0]) if cell.start() < end and cell.end() > start]
        if len(under) == 1 and not self.mark:
            return _sighting(line.start(), under[0], None, self.unit)
        doubt = f"a row of {len(cells)} cells under {len(self.names)} headings"
        return Sighting(line.start(), None, line[0].strip(), doubt)
