"""A function named in a study file. Its module is imported only where designs are evaluated."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from parsimo.core.importing import load_object, split_reference
from parsimo.core.inputs import has_seed_parameter
from parsimo.core.problem import check_signature

from .files import PathLike, digest, read_files, write_files


class PythonFile:
    """`reference` reads "model.py:simulate". It and `files` are carried to a machine that lacks `base`."""

    #: Known only once it is loaded.
    takes_seed = True

    def __init__(self, reference: str, base: Path, files: Iterable[PathLike] = ()) -> None:
        source, self._name = split_reference(reference)
        self._reference, self._base = reference, base.absolute()
        self._sources = [source] * source.endswith(".py")
        self._files = read_files(self._base, [*self._sources, *files])
        self.fingerprint = {"the function": reference}
        self.fingerprint |= {
            f'the content of file "{name}"': digest(data) for name, (data, _) in self._files.items()
        }

    def load(self, variables: list[str], scratch: Path) -> None:
        """Import the function and work in its folder. Call it in a worker process only."""
        if not self._base.is_dir() or not all((self._base / source).is_file() for source in self._sources):
            self._base = scratch / str(os.getpid())
            self._base.mkdir()
            write_files(self._base, self._files)
            if self._sources:
                self._reference = f"{next(iter(self._files))}:{self._name}"
        os.chdir(self._base)
        self.takes_seed = has_seed_parameter(self._function)
        check_signature(self._function, variables + ["seed"] * (self.takes_seed and "seed" not in variables))

    @cached_property
    def _function(self) -> Callable[..., Any]:
        """From the file as it was when the run began: an edit must not reach a later worker."""
        content = next(iter(self._files.values()))[0] if self._sources else None
        return load_object(self._reference, self._base, content)  # type: ignore[no-any-return]

    def __call__(self, /, **design: Any) -> Any:
        return self._function(**design)
