"""The text of one file that a program wrote, and the sightings of an output in it."""

import heapq
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property
from operator import attrgetter

from .columns import by_heading, by_number
from .objects import json_sightings
from .pairs import BLOCK, Pairs
from .quantities import COMMON_UNIT, Quantity, read_number, read_quantity, read_row
from .sightings import Sighting, rest_of_line, shown_line
from .spec import OutputSpec

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_REST_OF_NUMBER = re.compile(r"[eEdDqQ][-+]?\d|\.\d|(?<=[eE])[-+]\d")
_WORD = re.compile(r"[^\W\d][\w.()/]{0,60}")
#: Each costs a pass over a long log, since an unused output too is kept only if it has one value.
_UNUSED_IN_LONG_LOG = 10


class Log:
    def __init__(self, text: str, wanted: Iterable[str] = ()) -> None:
        if "\x1b" in text:
            text = _COLOUR.sub("", text)
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        self._wanted = set(wanted)
        self._is_long = len(self.text) > BLOCK

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.text)

    @property
    def folded(self) -> str:
        return self._pairs.folded

    @cached_property
    def _json(self) -> dict[str, list[tuple[str, list[Sighting]]]]:
        """By name in lower case, the sightings under each spelling."""
        # In a long log that is not one object, most objects are steps that nobody asked for.
        is_stream = self._is_long and self.text.count("\n{") > 1_000
        wanted = {name.lower() for name in self._wanted} if is_stream else None
        spellings: dict[str, list[tuple[str, list[Sighting]]]] = {}
        if wanted is None or any(f'"{name.rpartition(".")[2]}"' in self.folded for name in wanted):
            for name, sightings in json_sightings(self.text, wanted).items():
                spellings.setdefault(name.lower(), []).append((name, sightings))
        return spellings

    @cached_property
    def _spelled_twice(self) -> set[str]:
        return {name for name, count in Counter(map(str.lower, self._wanted)).items() if count > 1}

    def unused_names(self) -> list[str]:
        taken = {name.lower() if len(name) > 1 else name for name in self._wanted}
        paired = self._pairs.names()[-_UNUSED_IN_LONG_LOG if self._is_long else 0 :]
        names = [*(name for group in self._json.values() for name, _ in group), *paired]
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
        return reversed(list(found)) if backwards else found

    def _named(self, name: str, backwards: bool) -> Iterator[Sighting]:
        exact = len(name) == 1 or name.lower() in self._spelled_twice
        lists = [found for spelled, found in self._json.get(name.lower(), []) if spelled == name or not exact]
        lists += filter(None, [self._pairs.failed_measurements.get(name.lower())])
        paired = self._pairs.sightings(name, backwards, exact)
        if not lists:
            return paired
        ordered = [found[::-1] if backwards else found for found in lists]
        return heapq.merge(paired, *ordered, key=attrgetter("place"), reverse=backwards)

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
        words = [*get_close_matches(name.lower(), places, 3, 0.7), *words]
        if (anywhere := self.folded.rfind(name.lower(), 0, start)) >= 0 and len(name) > 2:
            places[""] = anywhere
            words.append("")
        return list(dict.fromkeys(shown_line(self.text, places[word]) for word in words))[:3]
