"""The text of one file that a program wrote, and the sightings of an output in it."""

import heapq
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property
from itertools import pairwise
from operator import attrgetter

from .columns import by_heading, by_number
from .objects import json_sightings
from .pairs import BLOCK, Pairs
from .quantities import COMMON_UNIT, Quantity, read_number, read_quantity, read_row
from .sightings import Sighting, rest_of_line, shown_line
from .spec import OutputSpec

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_REST_OF_NUMBER = re.compile(r"[eEdDqQ][-+]?\d|\.\d|(?<=[eE])[-+]\d")
_LINE_OF_JSON = re.compile(r'\n(?=(?:[^\s{].{0,200}?)?\{".*\}$)', re.MULTILINE)
_WORD = re.compile(r"[^\W\d][\w.()/]{0,60}")
#: Each costs a pass over a long log, since an unused output too is kept only if it has one value.
_UNUSED_IN_LONG_LOG = 10


class Log:
    def __init__(self, text: str, wanted: Iterable[str] = ()) -> None:
        if "\x1b" in text:
            text = _COLOUR.sub("", text)
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        self._wanted = set(wanted)
        self._parsed: tuple[tuple[int, int] | None, dict[str, list[tuple[str, Sighting]]]] = None, {}
        self._is_long = len(self.text) > BLOCK

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.text)

    @property
    def folded(self) -> str:
        return self._pairs.folded

    @cached_property
    def _json_spans(self) -> list[tuple[int, int]]:
        """A long log with an object on each line is parsed in blocks, as far as it is needed."""
        starts = [0]
        if (
            self._is_long
            and self.text.count('{"') > 1_000
            and not self.text.lstrip().startswith(("{\n", "[\n"))
        ):
            for start in range(BLOCK, len(self.text), BLOCK):
                if (line := _LINE_OF_JSON.search(self.text, start, start + BLOCK // 2)) is not None:
                    starts.append(line.start())
        return list(pairwise([*starts, len(self.text)]))

    def _parse(self, span: tuple[int, int]) -> dict[str, list[tuple[str, Sighting]]]:
        if self._parsed[0] != span:
            self._parsed = span, json_sightings(self.text[slice(*span)], span[0])
        return self._parsed[1]

    def _in_json(self, name: str, backwards: bool, exact_case: bool) -> Iterator[Sighting]:
        step, key = -1 if backwards else 1, f'{name.lower().rpartition(".")[2]}"'
        for span in self._json_spans[::step]:
            if span == self._parsed[0] or self.folded.find(key, *span) >= 0:
                for spelled, sighting in self._parse(span).get(name.lower(), [])[::step]:
                    yield from [sighting] * (spelled == name or not exact_case)

    @cached_property
    def _spelled_twice(self) -> set[str]:
        return {name for name, count in Counter(map(str.lower, self._wanted)).items() if count > 1}

    def unused_names(self) -> list[str]:
        taken = {name.lower() if len(name) > 1 else name for name in self._wanted}
        names = [found[0][0] for found in self._parse(self._json_spans[-1]).values()]
        names = names[-_UNUSED_IN_LONG_LOG if len(self._json_spans) > 1 else 0 :]
        names += self._pairs.names()[-_UNUSED_IN_LONG_LOG if self._is_long else 0 :]
        return [
            name for name in dict.fromkeys(names) if (name.lower() if len(name) > 1 else name) not in taken
        ]

    def sightings(self, name: str, spec: OutputSpec) -> Iterator[Sighting]:
        """In the order of the text, or from its end for take = "last"."""
        backwards = spec.take == "last"
        if spec.regex is None and spec.column is None:
            return self._named(name, backwards)
        if spec.regex is not None:
            matches: Iterable[re.Match[str]] = re.finditer(spec.regex, self.text, re.MULTILINE)
            if backwards:
                matches = deque(matches, maxlen=1)
            return (self._captured(match) for match in matches)
        column = spec.column
        found = (
            by_number(self.text, column) if isinstance(column, int) else by_heading(self.text, str(column))
        )
        return iter(deque(found, maxlen=1)) if backwards else found

    def _named(self, name: str, backwards: bool) -> Iterator[Sighting]:
        exact = len(name) == 1 or name.lower() in self._spelled_twice
        failed = self._pairs.failed_measurements.get(name.lower(), [])[:: -1 if backwards else 1]
        paired = self._pairs.sightings(name, backwards, exact)
        in_json = self._in_json(name, backwards, exact)
        return heapq.merge(paired, in_json, failed, key=attrgetter("place"), reverse=backwards)

    def _captured(self, match: re.Match[str]) -> Sighting:
        text, (start, end) = (match[1] or "").strip(), match.span(1) if match[1] else match.span()
        sign_is_lost = text[:1].isdigit() and start > 0 and self.text[start - 1] in "-\u2212"
        if _REST_OF_NUMBER.match(self.text, end) or (
            sign_is_lost and self.text[start - 2 : start - 1] in " \t\n=:"
        ):
            return Sighting(start, None, text, "only a part of its number")
        number = read_number(text)
        if number is None:
            row = read_row(text)
            return Sighting(
                start, read_quantity(text) or (Quantity(row) if row and "," not in text else None), text
            )
        # A unit counts even outside the group, or 900 mW would beat 1.2 W.
        whole = read_quantity(text + rest_of_line(self.text, end)[:40])
        has_unit = whole and whole.value == number and (whole.is_scaled or COMMON_UNIT.fullmatch(whole.unit))
        return Sighting(start, whole if has_unit else Quantity(number), text)

    def closest_lines(self, name: str) -> list[str]:
        """Those with the words that are most like the name, from the end of the log."""
        start = max(0, len(self.text) - BLOCK // 16)
        places = {match[0].lower(): match.start() for match in _WORD.finditer(self.text, start)}
        parts = [part for part in re.split(r"[\W_]+", name.lower()) if len(part) > 2]
        words = [word for word in reversed(places) if any(part in word for part in parts)][:3]
        words = [*get_close_matches(name.lower(), places, 3, 0.65), *words]
        if (anywhere := self.folded.rfind(name.lower(), 0, start)) >= 0 and len(name) > 2:
            places[""] = anywhere
            words.append("")
        return list(dict.fromkeys(shown_line(self.text, places[word]) for word in words))[:3]
