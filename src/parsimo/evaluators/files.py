"""Files carried by content, so that they reach workers that share no disk."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from parsimo.core import limits
from parsimo.core.errors import InputError
from parsimo.core.reading import read_bytes

PathLike = str | os.PathLike[str]

#: Each file's content and permissions, by relative name.
Files = dict[str, tuple[bytes, int]]


def is_inside(name: PathLike) -> bool:
    return not PurePath(name).is_absolute() and ".." not in PurePath(name).parts


def read_files(base: Path, names: Iterable[PathLike], limit: int = limits.DATA_FILE_BYTES) -> Files:
    """Files and whole folders. One from outside `base` goes by its last name."""
    found: dict[str, Path] = {}
    for name in names:
        source = base / name
        target = Path(name if is_inside(name) else source.resolve().name)
        inner = [
            path for path in sorted(source.rglob("*")) if path.is_file() and "__pycache__" not in path.parts
        ]
        found |= {
            str(target / path.relative_to(source)): path for path in (inner if source.is_dir() else [source])
        }
    if sum(path.stat().st_size for path in found.values() if path.exists()) > limit:
        raise InputError(
            f"The files to copy are past the limit of {limit >> 20:,} MiB. "
            "Have the simulator read large ones by their absolute paths."
        )
    return {name: (read_bytes(path, limit), path.stat().st_mode & 0o777) for name, path in found.items()}


def write_files(folder: Path, files: Mapping[str, tuple[bytes, int]]) -> None:
    for name, (data, mode) in files.items():
        path = folder / name
        if os.sep in name:
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(mode | 0o600)


def digest(data: bytes) -> str:
    """Blind to line endings, which editors and version control change."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]
