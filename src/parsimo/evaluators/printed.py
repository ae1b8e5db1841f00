"""Reads outputs as simulators print them: `name = value` lines, or a JSON object."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_LINE = re.compile(r"^[ \t]*+([^=\n]{1,200}+)=(?!=)([^\n]{0,5000})", re.MULTILINE)
_NEXT_PAIR = re.compile(r"(?<![\s,;])[\s,;]++([^\W\d][\w.]*+)\s*+=")
_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?|(?:nan|inf(?:inity)?)\b)", re.IGNORECASE
)
_UNIT = re.compile(r"(?!x\d)/?(?:[^\W\d_]|[%\u00b0$\u20ac(\[])\S*(?: (?:[^\W\d]|/)\S*){0,2}")
#: SPICE reads 1.5k and 1.5kHz as 1500, and 1.5M as 0.0015; others do not. 1.5j is complex.
_ATTACHED_SCALE = re.compile(r"[afpnu\u00b5\u03bcmkKMGTNPUFij]|[eEdD]([-+]|$)")
_SCALE_WORD = re.compile(r"[fpnu\u00b5\u03bckM]$|(?i:meg$|thousand|[mb]illion|[x\u00d7] ?10|[ed][-+]?\d)")
#: Fortran starts each line with a space; objects that are indented further are parts of another.
_OBJECT_START = re.compile(r'^ ?\{\s*+"|\A\s*+\{', re.MULTILINE)
_KEY = re.compile(r'"([^"\n]{1,200})"\s*+:')
_NAME = re.compile(r"[^\W\d]\S*")
_LAST_OBJECTS = 50


class Printed(NamedTuple):
    values: dict[str, Any]
    units: dict[str, str]


def read_number(text: str) -> tuple[float, str] | None:
    """A number and its unit word, or None if the text is anything else or could mean two numbers."""
    text = re.split(r"\s[#!]", text, maxsplit=1)[0].strip().rstrip(",;").replace("\u2212", "-")
    match = _NUMBER.match(text)
    if not match:
        return None
    rest = text[match.end() :]
    unit = rest.strip()
    if unit and (not _UNIT.fullmatch(unit) or _SCALE_WORD.match(unit) or _ATTACHED_SCALE.match(rest)):
        return None
    return float(match[0].lower().replace("d", "e")), unit


def read_printed(text: str, wanted: Sequence[str]) -> Printed:
    """The last value of each name. A wanted one that is no plain number stays text, for the error."""
    text = _COLOUR.sub("", text).replace("\r", "\n")
    found = [*_assignments(text), *_objects(text, wanted)]
    raw = {name: value for _, name, value in sorted(found, key=lambda entry: entry[0])}
    spellings = defaultdict(list)
    for name in raw.keys() - wanted:
        spellings[name.casefold()].append(name)
    for name in wanted:
        # Many simulators fold the case of names. One letter is a symbol: t is not T.
        if name not in raw and len(name) > 1 and len(spellings[name.casefold()]) == 1:
            raw[name] = raw.pop(spellings[name.casefold()].pop())
    printed, needed = Printed({}, {}), set(wanted)
    for name, value in raw.items():
        number = read_number(value) if isinstance(value, str) else (value, "")
        if name in needed:
            printed.values[name], unit = number or (value.strip(), "")
            if number:
                printed.units[name] = unit
        elif number and (_NAME.fullmatch(name) or not isinstance(value, str)):
            printed.values[name] = number[0]
    return printed


def _assignments(text: str) -> Iterator[tuple[int, str, Any]]:
    for line in _LINE.finditer(text):
        parts = [line[1].strip(), *_NEXT_PAIR.split(line[2])]
        # After prose such as "Analysis at TEMP = 27 and TNOM = 27", nothing on the line is an output.
        for name, value in list(zip(parts[::2], parts[1::2], strict=True))[: 1 if " " in parts[0] else None]:
            yield line.start(), name, value


def _objects(text: str, wanted: Sequence[str]) -> Iterator[tuple[int, str, Any]]:
    starts = [match.start() for match in _OBJECT_START.finditer(text)][-_LAST_OBJECTS:]
    for start, end in pairwise([*starts, len(text)]):
        try:
            parsed, _ = json.JSONDecoder().raw_decode(text, text.index("{", start))
            yield from ((start, name, value) for name, value in _flattened(parsed))
        except (ValueError, RecursionError) as error:
            # The value of an earlier step must not stand in for one that cannot be read, such as C's nan.
            keys = {key.casefold() for key in _KEY.findall(text, start, end)}
            named = (name for name in wanted if {name.casefold(), name.casefold().split(".")[-1]} & keys)
            yield from ((start, name, f"in broken JSON: {error}") for name in named)


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
