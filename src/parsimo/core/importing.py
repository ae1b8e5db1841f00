"""A user's own object, named as "model.py:name" or "package.module:name"."""

import os
import sys
import traceback
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import InputError, suggest


def split_reference(reference: str) -> tuple[str, str]:
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(f'Name it as "model.py:simulate" or "package.module:simulate", not "{reference}".')
    return source, name


def load_object(reference: str, folder: Path, content: bytes | None = None) -> Any:
    """Import it, with `folder` and the file's own folder on the path. `content` stands for the file's."""
    source, name = split_reference(reference)
    file = (folder / source).absolute() if source.endswith(".py") else None
    home = os.fspath(file.parent if file else folder.absolute())
    if home not in sys.path:
        sys.path.insert(0, home)
    try:
        module = _import_file(file, content) if file else import_module(source)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        theirs = [frame for frame in frames if frame.filename.startswith(home) and frame.filename != __file__]
        where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        raise InputError(f'Cannot import "{source}": {type(error).__name__}: {error}{where}.') from None
    if not hasattr(module, name):
        raise InputError(
            f'{source} has no "{name}". {suggest(name, [n for n in vars(module) if n[0] != "_"])}'
        )
    return getattr(module, name)


def _import_file(file: Path, content: bytes | None) -> ModuleType:
    """By its path, since a file such as test.py shares its name with another module."""
    known = sys.modules.get(file.stem)
    if known and getattr(known, "__file__", None) == str(file):
        return known
    spec = spec_from_file_location(file.stem, file)
    assert spec
    module = module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)
    try:
        exec(
            compile(file.read_bytes() if content is None else content, file, "exec", dont_inherit=True),
            vars(module),
        )
    except BaseException:
        if not known:
            del sys.modules[file.stem]
        raise
    return module
