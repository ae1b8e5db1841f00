"""A function in a Python file as a problem's function. The file runs only where designs are evaluated."""

import os
import sys
from collections.abc import Callable, Iterable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from parsimo.core.errors import InputError, suggest
from parsimo.core.problem import check_signature

from .files import PathLike, digest, read_files, write_files


class PythonFile:
    """`reference` reads "model.py:simulate". `files` are carried along to a machine that lacks `base`."""

    def __init__(self, reference: str, base: Path, files: Iterable[PathLike] = ()) -> None:
        file, _, self._function_name = reference.rpartition(":")
        if not file.endswith(".py") or not self._function_name.isidentifier():
            raise InputError(f'Name the function as "model.py:simulate", not "{reference}".')
        self._base, self._path = base.absolute(), base.absolute() / file
        self._files = read_files(self._base, [file, *files])
        self.fingerprint = {"the function": reference}
        self.fingerprint |= {
            f'the content of file "{name}"': digest(data) for name, (data, _) in self._files.items()
        }

    def load(self, variables: list[str]) -> None:
        """Import the file and work in its folder. Call it in a worker process only."""
        path, base = self._path, self._base
        if not path.is_file():
            base = Path.cwd()
            write_files(base, self._files)
            path = base / next(iter(self._files))
        os.chdir(base)
        sys.path.insert(0, str(path.parent))
        check_signature(self._import(path), variables)

    def _import(self, path: Path) -> Callable[..., Any]:
        spec = spec_from_file_location(path.stem, path)
        assert spec and spec.loader
        module = module_from_spec(spec)
        sys.modules.setdefault(path.stem, module)
        spec.loader.exec_module(module)
        functions = [name for name, value in vars(module).items() if callable(value)]
        if self._function_name not in functions:
            raise InputError(
                f'{path.name} has no function "{self._function_name}". {suggest(self._function_name, functions)}'
            )
        self._function: Callable[..., Any] = getattr(module, self._function_name)
        return self._function

    def __call__(self, /, **design: Any) -> Any:
        if not hasattr(self, "_function"):
            self._import(self._path)
        return self._function(**design)
