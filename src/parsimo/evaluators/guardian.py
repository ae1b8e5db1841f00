"""Ends every process that a run started, even if the run itself is killed.

Each such process inherits a mark in its environment, which finds it after it has lost its parent or left
its session. Run as a script, this file waits for its input to close, as it does when its owner dies.
"""

import os
import select
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

_SWEEPS = 20


def new_mark() -> str:
    return f"PARSIMO_MARK_{os.urandom(8).hex()}"


def kill_marked(mark: str) -> None:
    """Sweep until none is left, since a process can fork while it is being found."""
    sessions: set[int] = set()
    for _ in range(_SWEEPS):
        alive: list[tuple[psutil.Process, int]] = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process, session = psutil.Process(pid), os.getsid(pid)
                if process.status() != psutil.STATUS_ZOMBIE:
                    alive.append((process, session))
                    if mark in process.environ():
                        sessions.add(session)
        # Workers lead their own sessions, so a session also holds children that dropped the mark.
        doomed = [process for process, session in alive if session in sessions]
        if not doomed:
            return
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.002)


class Guardian:
    def __init__(self) -> None:
        self.mark = new_mark()
        #: A folder that is removed with the processes.
        self.scratch = Path(tempfile.mkdtemp(prefix="parsimo-"))
        command = [sys.executable, "-P", __file__, str(os.getpid()), self.mark, str(self.scratch)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
        )

    def close(self) -> None:
        _clean_up(self.mark, self.scratch)
        self._process.kill()
        self._process.communicate()


def _clean_up(mark: str, scratch: Path) -> None:
    kill_marked(mark)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    owner, mark, scratch = sys.argv[1:]
    # A process that the owner forked holds the input open too, so watch the owner as well.
    while os.getppid() == int(owner) and not select.select([sys.stdin], [], [], 0.25)[0]:
        pass
    _clean_up(mark, Path(scratch))
