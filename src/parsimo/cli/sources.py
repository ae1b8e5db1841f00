"""Digests of the files that state a question. While they hold, the stored study asks the same."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from parsimo.core import limits
from parsimo.core.reading import read_bytes, user_path


def digests(study_file: Path, data_files: Iterable[str]) -> dict[str, str]:
    """The study file goes by the empty name, and its data files by the names that it gives them."""
    paths = {name: study_file.parent / user_path("file", name) for name in data_files} | {"": study_file}
    return {
        name: sha256(read_bytes(path, limits.DATA_FILE_BYTES)).hexdigest()
        for name, path in paths.items()
        if path.is_file()
    }
