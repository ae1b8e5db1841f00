"""One writer at a time. The system frees the lock if the process dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parsimo.core.errors import StudyError

_PATIENCE_SECONDS = 2.0
_POLL_SECONDS = 0.005

_held: set[int] = set()


def _close_inherited() -> None:
    """A forked child, as in a function's own process pool, must not keep a dead run's lock."""
    while _held:
        os.close(_held.pop())


if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        os.lseek(descriptor, 2, os.SEEK_SET)  # past the end, since no one can read a locked byte
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    os.register_at_fork(after_in_child=_close_inherited)

    def _take(descriptor: int) -> None:
        # Unlike the POSIX locks of SQLite, this one stays when the process opens and closes the file again.
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def sole_writer(study: Path, is_brief: bool) -> Iterator[None]:
    """A brief writer is waited for. A whole run makes the lock file one byte long, which says not to wait."""
    descriptor = os.open(f"{study}.lock", os.O_RDWR | os.O_CREAT, 0o666)
    _held.add(descriptor)
    try:
        _wait_for(descriptor, study)
        if os.fstat(descriptor).st_size != (size := 0 if is_brief else 1):
            os.ftruncate(descriptor, size)
        yield
    finally:
        if descriptor in _held:
            _held.remove(descriptor)
            os.close(descriptor)


def _wait_for(descriptor: int, study: Path) -> None:
    run_since = time.monotonic()
    while True:
        try:
            return _take(descriptor)
        except (BlockingIOError, PermissionError):
            if not os.fstat(descriptor).st_size:
                run_since = time.monotonic()
        if time.monotonic() - run_since > _PATIENCE_SECONDS:
            raise StudyError(
                f"Another run is writing {study}, and a study takes one writer at a time.\n"
                "Wait for it or stop it. `parsimo status` and `export` work meanwhile."
            )
        time.sleep(_POLL_SECONDS)
