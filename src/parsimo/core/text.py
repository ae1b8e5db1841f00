"""Text on its way in from files, and out to spreadsheets."""

import shlex
from pathlib import Path

from .errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def spreadsheet_safe(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return (
        f"'{text}" if text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS) else text
    )


def from_spreadsheet(text: str) -> str:
    """The inverse of `spreadsheet_safe`."""
    return text[1:] if text.startswith("'") and spreadsheet_safe(text[1:]) == text else text


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(
                f"{path} is past the limit of {limit >> 20:,} MiB. Check that it is the right file."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (line {line}). Save it again as UTF-8.") from None


def split_command(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"Cannot read the command {text!r}: {error}.") from None
    for word in words:
        if word in ("|", ">", "<", ">>", "&&", ";", "2>&1"):
            raise InputError(f'There is no shell to read "{word}". Put the steps in a script, and run that.')
    return words
