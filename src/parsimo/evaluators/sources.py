"""Finds the programs and Python modules that make up a simulator, so that a resume notices a change in one."""

import ast
import hashlib
import os
import re
import shutil
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.machinery import EXTENSION_SUFFIXES
from itertools import islice
from pathlib import Path

from .files import digest

MODULE = 'the content of module "{}"'

#: Their script is the simulator, or a later argument is. An update of the system must not end a study.
_RUNNERS = re.compile(
    r"(?:ba|da|z|k|t?c)?sh|(?:python|pypy)[\d.]*|perl|ruby|node|julia|Rscript|octave|matlab|java|[gm]?awk"
    r"|env|nice|nohup|time|timeout|stdbuf|taskset|mpirun|mpiexec|srun|xvfb-run|wine|uv"
    r"|cat|cp|mv|ln|rm|mkdir|echo|printf|true|sleep|sed|grep|head|tail|tee"
)
_SCRIPTS = {
    ".py",
    ".sh",
    ".bash",
    ".pl",
    ".rb",
    ".js",
    ".jl",
    ".r",
    ".m",
    ".awk",
    ".tcl",
    ".lua",
    ".jar",
    ".exe",
}
_SYSTEM = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/")
_SHELL_WORD = re.compile(r"[\w./+-]{2,200}")
_DYNAMIC = re.compile(rb"importlib|__import__|runpy")
_TEXT_BYTES = 2**22
_MOST_WORDS = 300
_MOST_FOLDERS = 2_000


def on_path(name: str) -> str | None:
    """This Python's folder comes last, so that "python" is always found."""
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]))


def content_digest(path: Path) -> str:
    if path.stat().st_size <= _TEXT_BYTES:
        return digest(path.read_bytes())
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def program_parts(commands: Iterable[Sequence[str]], base: Path) -> dict[str, str]:
    """A digest of each program and script that the commands name, and of those that such a script names."""
    found: dict[str, Path] = {}
    for words in commands:
        runs_next = bool(_RUNNERS.fullmatch(Path(words[0]).name))
        for number, word in enumerate(words):
            if path := _program(word, base, is_command=number == 0 or runs_next):
                found[word], runs_next = path, False
            elif number and " " in word:  # as after sh -c
                found |= _called_by(word, base)
        if "-m" in words[:-1] and Path(words[0]).name.startswith("python"):
            module = words[words.index("-m") + 1]
            found |= {os.path.relpath(path, base): path for path in Modules(base).named(module, [base])}
    parts = {}
    for path in list(found.values()):
        with suppress(OSError), path.open("rb") as stream:
            start = stream.read(2**16)
            if path.suffix in (".sh", ".bash") or re.match(rb"#!.*sh\b", start):
                found = _called_by(start.decode(errors="replace"), base) | found
    for name, path in found.items():
        with suppress(OSError):
            parts[f'the content of program "{name}"'] = content_digest(path)
    return parts | module_parts([path for path in found.values() if path.suffix == ".py"], base)


def _program(word: str, base: Path, is_command: bool) -> Path | None:
    if _RUNNERS.fullmatch(Path(word).name) or "\0" in word:
        return None
    if is_command and os.sep not in word and (found := on_path(word)):
        return Path(found)
    path = base / word
    is_program = os.path.isfile(path) and (path.suffix.lower() in _SCRIPTS or os.access(path, os.X_OK))  # noqa: PTH113  any text is safe here
    return path if is_program else None


def _called_by(script: str, base: Path) -> dict[str, Path]:
    """Any word may be a program. The system's are left out, since a script is full of its tools."""
    words = islice(dict.fromkeys(_SHELL_WORD.findall(re.sub(r"(?m)^\s*#.*", "", script))), _MOST_WORDS)
    programs = {word: _program(word, base, is_command=True) for word in words}
    return {word: path for word, path in programs.items() if path and not str(path).startswith(_SYSTEM)}


def module_parts(scripts: Sequence[Path], base: Path) -> dict[str, str]:
    return {
        MODULE.format(os.path.relpath(path, base)): content_digest(path)
        for path in Modules(base).imported_by(scripts)
    }


class Modules:
    """Follows imports through the study's folder and each script's own, without running anything."""

    def __init__(self, base: Path) -> None:
        self._base = base

    def imported_by(self, scripts: Sequence[Path]) -> list[Path]:
        roots = list(dict.fromkeys([*(script.parent for script in scripts), self._base]))
        seen, queue, moves_path = dict.fromkeys(scripts), list(scripts), False
        while queue:
            file = queue.pop()
            if file.suffix != ".py":
                continue
            try:
                source = file.read_bytes()
                with warnings.catch_warnings(action="ignore"):
                    tree = ast.parse(source)
            except (OSError, SyntaxError, ValueError, RecursionError):
                continue
            moves_path |= b"sys.path" in source or b"addsitedir" in source
            for name, level in _imports(tree, is_dynamic=bool(_DYNAMIC.search(source))):
                places = [file.parent.joinpath(*[".."] * (level - 1)).resolve()] if level else roots
                places = places + (self._holders.get(name.partition(".")[0], []) if moves_path else [])
                new = [path for path in self.named(name, places) if path not in seen]
                seen |= dict.fromkeys(new)
                queue += new
        return list(seen)[len(set(scripts)) :]

    def named(self, name: str, roots: Iterable[Path]) -> Iterator[Path]:
        """The files that `import name` would run, compiled modules too."""
        for folder in roots:
            if name.endswith(".py") and os.path.isfile(folder / name):  # noqa: PTH113
                yield folder / name
            for part in name.split(".") if re.fullmatch(r"[\w.]{1,200}", name) else ():
                files = [folder / f"{part}{end}" for end in (".py", "/__init__.py", *EXTENSION_SUFFIXES)]
                yield from (file for file in files if part and os.path.isfile(file))  # noqa: PTH113
                folder = folder / part

    @cached_property
    def _holders(self) -> dict[str, list[Path]]:
        """The folders under the study's that hold a module of each name, for code that extends sys.path."""
        holders = defaultdict(list)
        for folder, inner, files in islice(os.walk(self._base), _MOST_FOLDERS):
            inner[:] = [
                name
                for name in sorted(inner)
                if name[0] != "." and name != "site-packages" and not name.endswith("-evaluations")
            ]
            for name in {
                *inner,
                *(file.partition(".")[0] for file in files if file.endswith((".py", ".so"))),
            }:
                holders[name].append(Path(folder))
        return holders


def _imports(tree: ast.AST, is_dynamic: bool) -> Iterator[tuple[str, int]]:
    """Each name with its level of relative import. Where modules are loaded by name, any text may be one."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module or ''}.{alias.name}".strip(".*") for alias in node.names)
            yield from ((name, node.level) for name in names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "\0" not in node.value:
            yield from [(node.value, 0)] * is_dynamic
