"""Runs a program, and notices if a full disk cut its output short.

C and Fortran programs seldom check their writes, and exit with status 0 all the same. So what they print
comes through pipes, and is written here. Their own files can only be judged by watching the disk.
"""

import errno
import os
import selectors
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

_WATCH_SECONDS = 0.02
_CHUNK_BYTES = 2**16
#: Writes begin to fail a little before a file system counts no free block.
_FULL_BYTES = 2**18


def run_logged(
    arguments: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    stdin: IO[bytes] | int,
    stdout: Path,
    stderr: Path,
    reads_files: bool,
) -> int:
    """The program's exit status. Raises OSError if its output may be incomplete.

    `reads_files` says that results are taken from files that the program writes itself.
    """
    with ExitStack() as stack:
        logs = [stack.enter_context(log.open("ab")) for log in (stdout, stderr)]
        pipe = subprocess.PIPE
        program = stack.enter_context(
            subprocess.Popen(arguments, cwd=folder, env=environment, stdin=stdin, stdout=pipe, stderr=pipe)
        )
        stack.callback(program.kill)
        was_full = _copy_until_exit(program, logs, folder)
    if was_full and (program.returncode or reads_files):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
    return program.returncode


def _copy_until_exit(program: "subprocess.Popen[Any]", logs: Sequence[IO[bytes]], folder: Path) -> bool:
    """Returns whether the disk was seen full. A child left in the background may hold the pipes open."""
    was_full = False
    with selectors.DefaultSelector() as pipes:
        for pipe, log in zip((program.stdout, program.stderr), logs, strict=True):
            assert pipe
            pipes.register(pipe, selectors.EVENT_READ, log)
        while True:
            has_ended = program.poll() is not None
            was_full |= shutil.disk_usage(folder).free < _FULL_BYTES
            if not pipes.get_map() and not has_ended:
                _wait_briefly(program)
                continue
            for key, _ in pipes.select(0 if has_ended else _WATCH_SECONDS):
                # One read empties a pipe, so after the end one is enough.
                if chunk := os.read(key.fd, 16 * _CHUNK_BYTES if has_ended else _CHUNK_BYTES):
                    key.data.write(chunk)
                    key.data.flush()
                else:
                    pipes.unregister(key.fileobj)
            if has_ended:
                return was_full


def _wait_briefly(program: "subprocess.Popen[Any]") -> None:
    with suppress(subprocess.TimeoutExpired):
        program.wait(_WATCH_SECONDS)
