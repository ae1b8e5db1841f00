"""A user's own problem or algorithm, by import path."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from parsimo.core.errors import InputError, suggest


def load_object(reference: str, folder: Path) -> tuple[Any, bytes]:
    """What "file.py:name" or "package.module:name" stands for, and the content of its file."""
    where, _, name = reference.rpartition(":")
    try:
        module = _run_file(folder / where) if where.endswith(".py") else _import(where, folder)
        content = Path(module.__file__).read_bytes() if module.__file__ else b""
    except Exception as error:
        raise InputError(
            f'Cannot load "{reference}": {type(error).__name__}: {error}.\n'
            'Name a file as "my.py:Method" or a module as "package.module:Method", and check that it imports.'
        ) from error
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise InputError(f'{where} has no "{name}". {suggest(name, public)}')
    return getattr(module, name), content


def _import(name: str, folder: Path) -> ModuleType:
    _search_too(folder)
    return import_module(name)


def _run_file(path: Path) -> ModuleType:
    """Under a name that hides no other module. Its code travels to workers, which may not see the file."""
    spec = spec_from_file_location(f"parsimo_own_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    _search_too(path.parent)
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)
    return module


def _search_too(folder: Path) -> None:
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.append(entry)
