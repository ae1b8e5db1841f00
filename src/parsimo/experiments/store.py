"""Finished runs, one small JSON file each, in a folder that several processes may share."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError

from parsimo.core.errors import StudyError

from .grid import Cell
from .scores import Score


class Finished(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    problem: str
    algorithm: str
    budget: int
    seed: int
    score: Score
    cpu_seconds: float
    version: str


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()  # a user's function may move into another

    def path(self, cell: Cell) -> Path:
        """It depends on the run alone, so any grid that holds the same run finds it."""
        case, method, seed = cell
        key = json.dumps([case.name, case.digest, repr(case.measure), method.identity, method.digest])
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        return self.folder / _slug(case.name) / f"{_slug(method.identity)}.{case.budget}.{seed}.{digest}.json"

    def read(self, cell: Cell) -> Finished | None:
        """None if the run is missing, or was cut short by a power failure: either way it is made again."""
        try:
            return Finished.model_validate_json(self.path(cell).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        except OSError as error:
            raise self._unusable(error) from None

    def claim(self, cell: Cell) -> BaseFileLock | None:
        """A held lock on the run, or None if another process has it. A kill frees it."""
        lock = FileLock(self.path(cell).with_suffix(".lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            return None
        except OSError as error:
            raise self._unusable(error) from None
        return lock

    def write(self, cell: Cell, run: Finished) -> None:
        path = self.path(cell)
        partial = path.with_suffix(".partial")
        try:
            partial.write_text(run.model_dump_json(), encoding="utf-8")
            partial.replace(path)
        except OSError as error:
            raise self._unusable(error) from None
        # Whoever claims the run from now on finds it done, so the lock has served.
        with suppress(OSError):
            path.with_suffix(".lock").unlink()

    def _unusable(self, error: OSError) -> StudyError:
        return StudyError(f"Cannot keep runs in {self.folder}: {error.strerror}. Choose another folder.")


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "unnamed"
