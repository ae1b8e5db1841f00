"""An external program as a problem's function."""

import json
import os
import re
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from parsimo.core import limits
from parsimo.core.errors import EvaluationFailed, InputError, MachineFailed
from parsimo.core.outcome import LOG_TAIL, Outcome, read_outputs
from parsimo.core.reading import read_bytes

from .files import PathLike, digest, is_inside, read_files, write_files
from .printed import Printed, read_printed

INPUTS, STDOUT, STDERR = "inputs.json", "parsimo.stdout", "parsimo.stderr"
#: Stands in a folder from the end of its program until the result is stored.
ENDED = "parsimo.ended"
PLACEHOLDER = re.compile(r"\{([^{}\n]{1,200})\}")
TRY_AGAIN = 75  # EX_TEMPFAIL


class Command:
    """Runs `command`, without a shell, in a folder of its own for each design.

    Args:
        command: The program and its arguments, in which `{name}` stands for a variable's value.
        templates: The name of each file to write, and the path of the template to fill for it.
        files: Files and folders to copy in. An argument that names a file in `base` is copied too.
        output: The file that the program writes its outputs to, if not standard output.
        keep: Keep the folders of successful evaluations too.
        base: The folder that relative paths start from.
    """

    def __init__(
        self,
        command: Sequence[PathLike],
        templates: Mapping[str, PathLike] | None = None,
        files: Iterable[PathLike] = (),
        output: str | None = None,
        keep: bool = False,
        base: PathLike = ".",
    ) -> None:
        if isinstance(command, str) or not command:
            raise InputError(
                'Give the command as a list of the program and its arguments: ["ngspice", "-b", "a.cir"].'
            )
        self._base = Path(base).absolute()
        self.arguments = [str(argument) for argument in command]
        self.output = _inside(output) if output else None
        self.keep = keep
        self.templates = {
            _inside(name): read_bytes(self._base / source, limits.DATA_FILE_BYTES).decode(
                errors="surrogateescape"
            )
            for name, source in (templates or {}).items()
        }
        named = [argument for argument in self.arguments[1:] if self._is_local_file(argument)]
        # ../model.py cannot be copied to the same place, so it is named where it is.
        self._outside = {
            argument: str((self._base / argument).resolve())
            for argument in self.arguments[1:]
            if argument.startswith("../") and os.path.isfile(self._base / argument)  # noqa: PTH113
        }
        program = self._base / self.arguments[0]
        is_own = not Path(self.arguments[0]).is_absolute() and os.path.isfile(program)  # noqa: PTH113
        content = read_bytes(program, limits.DATA_FILE_BYTES) if is_own else b""
        self._program_digest = digest(content)
        # A binary runs where it is, since it may load libraries from beside it.
        named += self.arguments[:1] * (content.startswith(b"#!") and is_inside(self.arguments[0]))
        self.files = read_files(self._base, [*([files] if isinstance(files, str) else files), *named])
        # A copy from an earlier run by hand must never pass for a result.
        for name in (*self.templates, self.output, INPUTS):
            self.files.pop(name or "", None)

    def _is_local_file(self, argument: str) -> bool:
        return is_inside(argument) and os.path.isfile(self._base / argument)  # noqa: PTH113  any text is safe here

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        parts = {
            "the command": shlex.join(self.arguments),
            "the content of the program": self._program_digest,
            "the output file": self.output or "standard output",
        }
        for name, text in self.templates.items():
            parts[f'the content of template "{name}"'] = digest(text.encode(errors="surrogateescape"))
        return parts | {
            f'the content of file "{name}"': digest(data) for name, (data, _) in self.files.items()
        }

    @property
    def placeholders(self) -> list[str]:
        texts = [*self.arguments, *self.templates.values()]
        return list(dict.fromkeys(name for text in texts for name in PLACEHOLDER.findall(text)))

    def _program(self, name: str) -> str | None:
        if self.files.get(os.path.normpath(name), (b"", 0))[1] & stat.S_IXUSR:
            return f"./{name}"
        # This Python comes last, so that "python" is always found.
        path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
        found = (os.sep not in name and shutil.which(name, path=path)) or shutil.which(self._base / name)
        return str(Path(found).absolute()) if found else None

    def check(self) -> None:
        """Refuse a program that this machine cannot run."""
        name = self.arguments[0]
        if PLACEHOLDER.search(name) or self._program(name):
            return
        if (self._base / name).is_file():
            raise InputError(
                f'The program "{name}" is not executable. Use chmod +x, or name its interpreter first.'
            )
        remedy = (
            "Give each argument as an item of its own." if " " in name else "Install it, or give its path."
        )
        raise InputError(f'The program "{name}" is not on the PATH or in {self._base}. {remedy}')

    def __call__(self, /, **design: Any) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="parsimo-") as folder:
            problem = self._run(design, Path(folder))
            values = self._read(Path(folder), ()).values
            if problem:
                raise type(problem)(str(problem), values, log_tail(Path(folder)))
        return values

    def evaluate(self, design: Mapping[str, Any], folder: Path, outputs: Sequence[str]) -> Outcome:
        problem = self._run(design, folder)
        if not isinstance(problem, MachineFailed):
            with suppress(OSError):
                (folder / ENDED).write_text(json.dumps([self.fingerprint, design, str(problem or "")]))
        return self.outcome(folder, outputs, problem)

    def recover(self, design: Mapping[str, Any], folder: Path, outputs: Sequence[str]) -> Outcome | None:
        """The result of an evaluation of this design that ended while its run was being killed."""
        with suppress(OSError, ValueError):
            *ran, reason = json.loads((folder / ENDED).read_bytes())
            if ran == [self.fingerprint, design]:
                return self.outcome(folder, outputs, EvaluationFailed(reason) if reason else None)
        return None

    def outcome(self, folder: Path, outputs: Sequence[str], problem: EvaluationFailed | None) -> Outcome:
        """Whatever outputs are in the folder, also after a crash or a time-out."""
        if problem is None and too_much_output(folder):
            problem = EvaluationFailed(TOO_MUCH_OUTPUT)
        if problem is None and self.output and not (folder / self.output).is_file():
            problem = EvaluationFailed(f"the program did not write {self.output}")
        printed = self._read(folder, outputs)
        if problem:
            problem.outputs = printed.values
        outcome = read_outputs(problem or printed.values, 1, outputs, by_name=True)
        outcome.units = printed.units
        return outcome

    def _run(self, design: Mapping[str, Any], folder: Path) -> EvaluationFailed | None:
        def fill(text: str) -> str:
            return PLACEHOLDER.sub(lambda match: str(design.get(match[1], match[0])), text)

        name, *arguments = (self._outside.get(argument) or fill(argument) for argument in self.arguments)
        filled = {
            file: (fill(text).encode(errors="surrogateescape"), 0o755)
            for file, text in self.templates.items()
        }
        try:
            write_files(folder, self.files | filled | {INPUTS: (json.dumps(design).encode(), 0o644)})
            if self.output:
                (folder / self.output).parent.mkdir(parents=True, exist_ok=True)
            program = f"./{name}" if os.path.normpath(name) in filled else self._program(name) or name
            with (folder / STDOUT).open("wb") as stdout, (folder / STDERR).open("wb") as stderr:
                code = subprocess.call(
                    [program, *arguments],
                    cwd=folder,
                    env=os.environ | {"PWD": str(folder)},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                )
        except OSError as error:
            return MachineFailed(f"cannot start {name}: {error}")
        return ending("the program", code) if code else None

    def _read(self, folder: Path, outputs: Sequence[str]) -> Printed:
        source = folder / (self.output or STDOUT)
        if not source.is_file() or source.stat().st_size > limits.SIMULATOR_OUTPUT_BYTES:
            return Printed({}, {})
        return read_printed(source.read_text("utf-8-sig", errors="replace"), outputs)


TOO_MUCH_OUTPUT = (
    f"the program printed over {limits.SIMULATOR_OUTPUT_BYTES >> 20} MiB; send its log to a file"
)


def too_much_output(folder: Path) -> bool:
    logs = [folder / STDOUT, folder / STDERR]
    return any(log.is_file() and log.stat().st_size > limits.SIMULATOR_OUTPUT_BYTES for log in logs)


def ending(subject: str, code: int) -> EvaluationFailed:
    """A process that was told to stop, as at the end of a cluster job, says nothing about its design."""
    stops = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    blameless = code == TRY_AGAIN or -code in stops or code - 128 in stops  # a shell reports 128 + the signal
    names = {-number: number.name for number in signal.Signals}
    how = f"was killed by {names[code]}" if code in names else f"exited with status {code}"
    return (MachineFailed if blameless else EvaluationFailed)(f"{subject} {how}")


def log_tail(folder: Path) -> str:
    tails = []
    for log in (folder / STDOUT, folder / STDERR):
        if log.is_file():
            with log.open("rb") as stream:
                stream.seek(max(0, log.stat().st_size - LOG_TAIL // 2))
                tails.append(stream.read(LOG_TAIL).decode(errors="replace").strip())
    return "\n".join(filter(None, tails))


def _inside(name: str) -> str:
    if not is_inside(name):
        raise InputError(
            f'"{name}" is outside the folder of an evaluation. Give a plain name such as "model.in".'
        )
    return os.path.normpath(name)
