"""A user's own problem or algorithm, together with the source code that its runs depend on."""

import inspect
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle

from parsimo.core.importing import load_object, split_reference
from parsimo.core.problem import Problem


def resolve(given: Any, folder: Path) -> tuple[Any, bytes]:
    """The source is the whole file for an import path, or else the object's own function or class."""
    if isinstance(given, str):
        return _imported(given, folder) if ":" in given else (given, b"")
    code: Any = given.function if isinstance(given, Problem) else given
    code = getattr(code, "func", code)
    with suppress(OSError, TypeError):  # compiled, or typed at a prompt
        return given, inspect.getsource(code if hasattr(code, "__name__") else type(code)).encode()
    return given, b""


def _imported(reference: str, folder: Path) -> tuple[Any, bytes]:
    source, _ = split_reference(reference)
    if not source.endswith(".py"):
        loaded, module_file = load_object(reference, folder), sys.modules[source].__file__
        return loaded, Path(module_file).read_bytes() if module_file else b""
    file = (folder / source).absolute()
    if _is_imported(file):  # perhaps before an edit, and old code must not run under the new source
        del sys.modules[file.stem]
    loaded = load_object(reference, folder)
    if _is_imported(file):  # a cluster's workers may not see the file
        cloudpickle.register_pickle_by_value(sys.modules[file.stem])
    return loaded, file.read_bytes()


def _is_imported(file: Path) -> bool:
    return getattr(sys.modules.get(file.stem), "__file__", None) == str(file)
