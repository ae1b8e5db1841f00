"""Numbers as C and Fortran print them, and the units after them."""

import math
import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

_NUMBER = re.compile(
    r"""(?P<sign>[-+]?)(?:
        (?P<nan>nan[qs]?(?:\(\w*\))?(?!\w)|1\.\#[a-z]+\d*|\*{3,})
      | (?P<inf>inf(?:inity)?(?!\w))
      | (?P<hex>0x[\da-f]+\.?[\da-f]*p[-+]?\d{1,3})
      | (?P<short>\d*\.\d+)(?P<hundreds>[-+][1-9]\d\d)(?![\w.])  # Fortran drops the E from 1.5E-100
      | (?P<digits>\d+\.?\d*|\.\d+)(?:\(\d+\))?(?:[edq](?P<power>[-+]?\d+))?
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_ERROR_BAR = re.compile(r" ?(?:\u00b1|\+/?-) ?[\d.]+(?:[eE][-+]?\d+)?(?![\d.]|\) ?[eEx*\u00d7])")
#: What may follow a value: punctuation, a comment, an arrow, or the next name.
_END = re.compile(
    r"""\.?\s*$|\.\s|\s*[;|)\]}"']|\s*,(?!\s*[-+]?\.?\d[\d.eE+-]*\s*(?:[,;]|$)|\d)
    |\s+(?:[\#!]|//|[=-]+>|<|-+\s+[^\W\d]|[^\W\d][^\s=]*\s*[=:]|/\s*$)""",
    re.VERBOSE,
)
_PROSE = re.compile(r"(?i:at|from|to|for|after|when|with|on|and|of|is|by|in)\s+\S")
_WORD = re.compile(r"(?:/|1/)?(?:[^\W\d_]|[%\u00b0$\u20ac])[^\s,;=\"']*")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
#: These make the number before them another: 1.5 E+03, 1.5 x 10^3, 2 million, 2j, a cut-off 1.5e.
_PART_OF_NUMBER = re.compile(
    r"(?i:\s*(?:thousand|[mb]illion|[x\u00d7] ?\d|[edq] ?[-+]?\d|[edq][-+])|[edq]$)|\s*[ij](?!\w)"
    r"|['\u2019R]\d|[\u00b2\u00b3]|\s*\((?:\d+\) ?[eE]|[xeE*\u00d7] ?[-+]?\d|10[\^*])"
)
#: SPICE reads 1.5k and 1.5kHz as 1500, and 1.5M as 0.0015; others do not.
_SCALED = re.compile(r"[afpnu\u00b5\u03bcmkKMGTNPUF]|\s+(?:[fpnu\u00b5\u03bckMG]|(?i:meg))(?![^\s,;])")
_SCALES = {"f": -15, "p": -12, "n": -9, "u": -6, "\u00b5": -6, "\u03bc": -6, "k": 3, "meg": 6, "G": 9}
_PREFIX = r"[fpnu\u00b5\u03bcmckMGT]"
_BASE = (
    r"(?:[mgsAKVWNJFHSCTLl%\u03a9\u2126]|Hz|Pa|[oO]hms?|Wh|Ah|Nm|eV|mol|bar|rad|sec|dB\w?|deg\w*|\u00b0\w?"
    r"|min|h|t|in|ft|lbf?|[pk]si|rpm|ppm|USD|EUR|[$\u20ac])"
)
_FACTOR = rf"{_PREFIX}?{_BASE}(?:(?:\^|\*\*)?-?\d|[\u00b2\u00b3])?"
#: Common units, for places where a word may as well be something else.
COMMON_UNIT = re.compile(rf"-|(?:1?/)?{_FACTOR}(?:[/*.\u00b7 -]\(?{_FACTOR}\)?)*")
#: Pint also knows prefixes that would make units of "rms" and "abs".
_USUAL_PREFIXES = ("", "nano", "micro", "milli", "centi", "hecto", "deca", "kilo", "mega", "giga", "tera")
_UNIT_LIKE = re.compile(r"(?!.* \d)(?:1?/)?(?:[^\W\d_]|\u00b0)[\w/*^.()\u00b0\u00b7 -]{0,30}")
#: Stands where a number should: the program has none to give.
NO_VALUE = re.compile(
    r"[ \t]*(?:fail|error|n/?a\b|none|null|undefined|diverg|not |missing|invalid|(?:ov|und)erflow|[<>]=? ?[-+.\d])",
    re.IGNORECASE,
)
#: 250 -> 400, 250 MPa, 400 MPa, 1 min 30 s, 3 to 4
_SECOND_VALUE = re.compile(
    rf"(?:\s*(?:[,;/*+\u2192]|[=-]+>)\s*|\s+(?:(?:to|and|or)\s+)?)[-+]?\.?\d[\d.]*+(?:[eEdD][-+]?\d+)?"
    rf"(?: ?(?:{COMMON_UNIT.pattern})(?!\w|\s*[=:])|\s*(?:[,;(]|[=-]+>|$))"
)


class Quantity(NamedTuple):
    value: float | tuple[float, ...]
    unit: str = ""
    #: The unit may be a scale factor, so the number means nothing until the user names a unit.
    is_scaled: bool = False


@lru_cache(maxsize=1024)
def is_unit(text: str) -> bool:
    """Whether a word that may as well be a remark is a unit, though perhaps one that cannot be converted."""
    if re.fullmatch(rf"{COMMON_UNIT.pattern}|(?:psi|bar)[ag]", text, re.IGNORECASE):
        return True
    return bool(_UNIT_LIKE.fullmatch(text)) and all(
        any(prefix in _USUAL_PREFIXES for prefix, _, _ in _registry().parse_unit_name(word))
        for word in re.findall(r"[^\W\d]+", text)
    )


def unit_of_label(label: str) -> str:
    """The unit in brackets that ends a heading or a name. SPICE's v(a) has none."""
    found = re.search(r"[(\[]([^()\[\]]*)[)\]]$", label)
    is_probe = re.search(r"(?i)\b[vi](?:db|[mpri])?\([^()/]*\)$", label)
    return found[1].strip("-") if found and not is_probe and is_unit(found[1]) else ""


def read_number(text: str) -> float | None:
    """The text as one number, with nothing after it."""
    match = _NUMBER.fullmatch(text.replace("\u2212", "-"))
    return _value(match) if match else None


def starts_as_number(text: str) -> bool:
    return bool(_NUMBER.match(text.lstrip("[( \t").replace("\u2212", "-")))


def _value(match: re.Match[str]) -> float:
    if match["hex"]:
        return float.fromhex(match[0])
    if match["nan"] or match["inf"]:
        return float("nan" if match["nan"] else match[0])
    return float(
        f"{match['sign']}{match['digits'] or match['short']}e{match['power'] or match['hundreds'] or 0}"
    )


@lru_cache(maxsize=256)
def read_quantity(text: str) -> Quantity | None:
    """The number or [list] that starts the text, and its unit. None if the text could mean another number."""
    text = text.strip().replace("\u2212", "-")
    value: float | tuple[float, ...] | None
    if text.startswith("["):
        inside, closed, rest = text[1:].partition("]")
        value = read_row(inside) if closed else None
    elif match := _NUMBER.match(text):
        value, rest = _value(match), text[match.end() :]
        if bar := _ERROR_BAR.match(rest):
            rest = rest[bar.end() :]
    else:
        return None
    unit = _unit(rest)
    if value is None or unit is None:
        return None
    return Quantity(value, unit, bool(unit and _SCALED.match(rest)))


def read_row(text: str) -> tuple[float, ...] | None:
    """Numbers set apart by spaces, or by commas that cannot be decimal marks."""
    cells = re.split(r"[,;]?\s+|;|," if "." in text else r"[,;]?\s+|;", text.strip().rstrip(",;"))
    numbers = [number for cell in cells if (number := read_number(cell)) is not None]
    return tuple(numbers) if len(numbers) == len(cells) else None


def _unit(rest: str) -> str | None:
    """None if what follows the number is no unit, or goes on to a second value."""
    if _PART_OF_NUMBER.match(rest) or _SECOND_VALUE.match(rest):
        return None
    if _END.match(rest) or _PROSE.match(rest := rest.strip()):
        return ""
    if bracketed := _BRACKETED.match(rest):
        return bracketed[1].strip("-") if is_unit(bracketed[1]) else ""
    words: list[str] = []
    while word := _WORD.match(rest):
        spelled = word[0].rstrip(".:]}|" if "(" in word[0] else ".:)]}|")
        if words and not COMMON_UNIT.fullmatch(spelled):
            break
        words.append(spelled)
        rest = rest[len(spelled) :]
        if _SECOND_VALUE.match(rest):
            return None
        if _END.match(rest) or _PROSE.match(rest := rest.removeprefix(" ")):
            break
    return " ".join(words) or None


def converted(value: Any, unit: str, target: str) -> Any:
    """A number or array in the unit `target`, or None if `unit` is no unit of that kind."""
    if unit in ("", target):
        return value
    power = _SCALES.get(unit.lower() if len(unit) == 3 else unit)
    if power is None:
        with suppress(Exception):  # Pint's parser raises errors of many kinds
            return _by_pint(value, _pint_unit(unit), _pint_unit(target))
        power = -3 if unit == "m" else None
    # With "kHz" as the unit, 1.5k could be 1.5 or 1500.
    if power is None or re.match(rf"(?!kg$|min$){_PREFIX}{_BASE}", target):
        return None
    return value * 10.0**power if power > 0 else value / 10.0**-power


def _by_pint(value: Any, unit: Any, target: Any) -> Any:
    """Pint takes a radian for 1, but a hertz is a turn each second, and 1/s may be either."""
    registry = _registry()
    value = registry.convert(value, unit, target)
    had, has = ("radian" in str(registry.get_root_units(each)[1]) for each in (unit, target))
    if had == has:
        return value
    if not str(target if had else unit).endswith("hertz") or not unit.is_compatible_with("Hz"):
        return None
    return value / math.tau if had else value * math.tau


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@cache
def _pint_unit(unit: str) -> Any:
    for written, meant in (
        (r"Ohms?", "ohm"),
        (r"^K(?=Hz|ohm|W|V|Pa)", "k"),
        (r"(?<=[a-zA-Z])(-?\d)", r"**\1"),
        (r"Nm\b", "N*m"),
        (r"^/", "1/"),
    ):
        unit = re.sub(written, meant, unit)
    return _registry().parse_units(unit)
