"""Finds a user's file, and reads it within a limit."""

import os
from pathlib import Path

from .errors import InputError


def user_path(name: str, value: object) -> Path:
    """Check a path given by the user, in which ~ stands for their home as it does in a shell."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be the path of a file, not {value!r:.80}.")
    return Path(os.path.expanduser(value))  # noqa: PTH111  pathlib's raises for a name such as ~old.csv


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
