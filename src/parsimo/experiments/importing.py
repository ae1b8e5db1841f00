"""A user's own object, by import path."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from parsimo.core.errors import InputError


def load_object(path: str, folder: Path) -> Any:
    module, _, name = path.rpartition(":")
    if module.endswith(".py"):
        folder, module = (folder / module).parent, Path(module).stem
    sys.path.insert(0, str(folder.resolve()))
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f'Cannot load "{path}": {error}.') from None
