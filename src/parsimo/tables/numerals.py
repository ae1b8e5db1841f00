"""Numbers as spreadsheets write them, with either decimal mark."""

import re
from collections.abc import Iterable

import numpy as np

from parsimo.core.arrays import Floats

_MISSING = {"", "nan", "-nan", "na", "n/a", "none", "null", "failed", "fail", "error"}
_SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
#: Digits grouped by one mark, with the other as the decimal mark.
_NUMBER = {
    point: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d*)(?:[{point}]\d*)?(?:[ed][-+]?\d+)?"
    )
    for point, group in (".,", ",.")
}
#: "1/s" is a unit.
_START = re.compile(r"\s*'?(?!1/[^\W\d])[-+\u2212]?[.,]?\d")
#: The commonest form, in which the mark cannot group thousands.
_FRACTION = re.compile(r"-?\d+([.,])(?:\d\d?|\d{4,})(?:[eE][-+]?\d+)?", re.ASCII)
_PLAIN = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"})


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING or bool(_SHEET_ERROR.fullmatch(text))


def starts_as_number(text: str) -> bool:
    return bool(_START.match(text))


def readings(text: str) -> dict[str, float]:
    """What the text means under each decimal mark that fits it."""
    text = text.strip().translate(_PLAIN).lower()
    if re.fullmatch(r"[-+]?inf(inity)?", text):
        return dict.fromkeys(_NUMBER, float(text))
    return {
        point: float(re.sub(rf"[^\d{point}ed+-]", "", text).replace(",", ".").replace("d", "e"))
        for point, pattern in _NUMBER.items()
        if pattern.fullmatch(text) and re.match(r"[-+]?[.,]?\d", text)
    }


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that the cells show beyond doubt."""
    marks, others = set(), set()
    for cell in cells:
        if plain := _FRACTION.fullmatch(cell):
            marks.add(plain[1])
        elif "," in cell or "." in cell:
            others.add(cell)
    return marks | {next(iter(found)) for found in map(readings, others) if len(found) == 1}


def half_last_digit(values: Floats) -> Floats:
    """Half a unit in the last decimal of each number, written as briefly as it can be. Ties are within it."""
    texts = (np.format_float_positional(value).partition(".")[2] for value in np.ravel(values))
    return np.reshape([0.50001 * 10.0 ** -len(text) for text in texts], np.shape(values))


def rounding_of(values: Floats) -> Floats:
    """How far each number may be from the one that it was rounded from. 0.33 looks rounded; 0.3 and 33 do not."""
    half = half_last_digit(values)
    looks_rounded = (half < 0.1) & (abs(values) > 19 * half)
    return np.maximum(np.where(looks_rounded, half, 0), 1e-12 * abs(values))
