"""Finds a column of the tables in a log, by its heading or its number."""

import math
import re
from collections.abc import Iterator
from itertools import takewhile

from .quantities import COMMON_UNIT, Quantity, is_unit, read_number, starts_as_number, unit_of_label
from .sightings import Sighting

_LINE = re.compile(r"^.*\S.*", re.MULTILINE)
_WORD = re.compile(r"\S+")
#: Fortran leaves no space before a minus sign that fills its field.
_NO_GAP = re.compile(r"-(?<=[\d.]-)(?=\d*\.\d)")
_HEADING = re.compile(r'"[^"]*"|[^\s#]\S*(?: ?[(\[][^\s()\[\]]*[)\]](?!\S))?')
_WITH_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]")
_RULE = re.compile(r"[-=_+|:*#\s]*")
_REMARK = re.compile(r"[:!.](?:\s|$)|\b(?:warning|error|note|not)\b", re.IGNORECASE)
_FAILED_ROW = re.compile(r"\s*[1-9]\d*\W+(?:failed|diverged|aborted|overflow|not? conv)", re.IGNORECASE)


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


def _is_number(cell: str) -> bool:
    return read_number(cell.replace(",", ".")) is not None


def _key(cell: str) -> float | str:
    return cell if (number := read_number(cell)) is None else number


def _without_flags(cells: list[str], width: int) -> list[str]:
    """The row in `3 400 yielded`. A unit is no flag."""
    is_flagged = 1 < width < len(cells) <= width + 3 and len(list(takewhile(_is_number, cells))) == width
    return cells[:width] if is_flagged and not is_unit(" ".join(cells[width:]).strip("[]")) else cells


def _odd_row(line: re.Match[str], cells: list[str], width: int) -> Iterator[Sighting]:
    """A line that starts as a row but is none must not be passed over as prose."""
    numbers = [_is_number(cell.lstrip("*>")) for cell in cells if cell.strip("*!<>=-")]
    is_row = numbers[:2] == [True, True] or (
        numbers[:1] == [True] and sum(numbers) == width == len(cells) - 1
    )
    if is_row or _FAILED_ROW.match(line[0]):
        yield Sighting(line.start(), None, line[0].strip(), "a row with words among its numbers")


def _numbers(line: str) -> list[str]:
    """The cells of a line that holds only numbers."""
    cells = _cells(line, mark := _mark(line)) if starts_as_number(line.lstrip('|"')) else []
    return cells if all(not cell or _sighting(0, cell, mark).quantity for cell in cells) else []


def _unit_above(text: str, place: int, width: int, number: int) -> str:
    """From the headings over a table's first row, or from a row of units."""
    lines = [line for line in text[max(0, place - 2_000) : place].splitlines() if not _RULE.fullmatch(line)]
    names = _Header(lines[-1], "").names if lines else []
    if len(names) != width or number > width:
        return ""
    if any(len(name) > 1 and COMMON_UNIT.fullmatch(name) for name in names) and all(map(is_unit, names)):
        return names[number - 1].strip("-")
    return unit_of_label(names[number - 1])


def by_number(text: str, number: int) -> Iterator[Sighting]:
    """From each line of numbers, counting from 1. A row of another width belongs to another table."""
    if not (first := next((line for line in _LINE.finditer(text) if _numbers(line[0])), None)):
        return
    width = len(_numbers(first[0]))
    unit, end = _unit_above(text, first.start(), width, number), -2
    for line in _LINE.finditer(text):
        if starts_as_number(line[0].lstrip('|"')) or starts_as_number(line[0].lstrip("*!<>=- ")):
            cells = _without_flags(_cells(line[0], mark := _mark(line[0])), width)
            fits = len(cells) == width and (line.start() > first.start() or all(map(_is_number, cells)))
            if (fits and starts_as_number(cells[0])) or _numbers(line[0]):
                cell = cells[number - 1] if number <= len(cells) else ""
                other = "" if len(cells) == width else f"a row of {len(cells)} numbers, after rows of {width}"
                yield _sighting(line.start(), cell, mark, unit)._replace(qualifier=other)
                end = line.end()
            elif line.start() == end + 1 or sum(map(_is_number, cells)) >= width:
                yield from _odd_row(line, cells, width)


def by_heading(text: str, heading: str) -> Iterator[Sighting]:
    """From the rows under each line that has this heading."""
    header: _Header | None = None
    broken: _Header | None = None  # a table whose rows may go on after other lines
    for line in _LINE.finditer(text):
        if heading.lower() in line[0].lower() and (found := _Header(line[0], heading)).column >= 0:
            broken, header = header if header and header.width else broken, found
            if broken and broken.names == found.names:
                broken = None
            elif broken:
                broken.pass_over(line)
            continue
        if broken and broken.has_ended(line):
            broken = None
        elif broken and broken.fits(line[0]):
            yield Sighting(line.start(), None, line[0].strip(), f'more rows after "{broken.remark}"')
            continue
        elif broken:
            broken.pass_over(line)
            cells = _cells(line[0], broken.mark)
            if not header and broken.title_end < 0 and sum(map(_is_number, cells)) == broken.width:
                yield from _odd_row(line, cells, broken.width)
        if not header or _RULE.fullmatch(line[0]):
            continue
        cells = _without_flags(_cells(line[0], header.mark), header.width or len(header.names))
        if header.is_row(cells):
            broken = None
            yield header.read(line, cells)
        elif header.width:
            yield from _odd_row(line, cells, header.width)
            if header.has_labels and len(cells) > header.width and header.fits(line[0]):
                yield Sighting(line.start(), None, line[0].strip(), "a row with words after it")
            broken, header = header, None
            broken.pass_over(line)
        elif not (header.takes_units(line[0]) or line[0].lstrip().startswith("#")):
            header = None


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
        #: Of the rows so far: their first cells, and the last one.
        self.keys: set[float | str] = set()
        self.last_row: list[str] = []
        #: Of the lines after them: the first, and the last that may head another table.
        self.remark, self.title_end = "", -1
        exact_case = len(heading) == 1 or any(re.split(r" ?[(\[]", name)[0] == heading for name in self.names)
        for column, name in enumerate(self.names):
            named = _WITH_UNIT.fullmatch(name)
            is_near = named and heading.lower() in (name.lower(), named[1].lower())
            unit = unit_of_label(name) if is_near else ""
            bare = named[1] if named and (unit or COMMON_UNIT.fullmatch(named[2])) else name
            spellings = (name, bare) if exact_case else (name.lower(), bare.lower())
            if (heading if exact_case else heading.lower()) in spellings and "=" not in self.names:
                self.is_repeated = self.names.count(name) > 1
                self.column, self.unit = column, unit
                at = re.search(rf"(?<!\S){re.escape(name)}(?!\S)", line)
                self.span = at.span() if at else (0, 0)
                break

    def is_row(self, cells: list[str]) -> bool:
        """Numbers, or numbers and labels in a row as wide as the header."""
        is_full = len(cells) == (self.width or len(self.names)) and "=" not in cells
        numbers = map(starts_as_number, filter(None, cells))
        return any(numbers) if is_full else any(cells) and all(numbers)

    @property
    def has_labels(self) -> bool:
        return not all(map(starts_as_number, filter(None, self.last_row)))

    def fits(self, line: str) -> bool:
        """Whether it has numbers where the last row had, with at most a flag after them."""
        cells = _without_flags(_cells(line, self.mark), self.width)
        if self.has_labels and len(cells) == self.width + 1 and not is_unit(cells[-1]):
            cells.pop()
        shapes = ([not cell or starts_as_number(cell) for cell in row] for row in (cells, self.last_row))
        return next(shapes) == next(shapes) and not _REMARK.search(cells[0])

    def pass_over(self, line: re.Match[str]) -> None:
        self.remark = self.remark or line[0].strip()[:60]
        is_prose = _REMARK.search(line[0]) or _RULE.fullmatch(line[0])
        if not is_prose and len(_Header(line[0], "").names) in (len(self.names), self.width):
            self.title_end = line.end()

    def has_ended(self, line: re.Match[str]) -> bool:
        """A remark can look like headings. Those are underlined, or the first column starts over below them."""
        if self.title_end < 0 or _RULE.fullmatch(line[0]):
            return line.start() == self.title_end + 1
        return self.fits(line[0]) and _key(_cells(line[0], self.mark)[0]) in self.keys

    def takes_units(self, line: str) -> bool:
        units = [unit.strip("()[]") for unit in (_cells(line, self.mark) if self.mark else line.split())]
        if len(units) == len(self.names) and is_unit(units[self.column]):
            self.unit = units[self.column].strip("-")
        return len(units) == len(self.names) or any(map(COMMON_UNIT.fullmatch, units))

    def read(self, line: re.Match[str], cells: list[str]) -> Sighting:
        self.width = self.width or len(cells)
        self.keys.add(_key(cells[0]))
        self.last_row = cells if len(cells) == self.width else self.last_row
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
