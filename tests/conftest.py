import os
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of golden values and official instances, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PARSIMO_REFERENCE_DATA", default))
    if not folder.is_dir():
        pytest.skip("no reference data: set PARSIMO_REFERENCE_DATA to its folder")
    return folder


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("parsimo.evaluators.base.RETRY_SECONDS", 0)


@pytest.fixture
def ctrl_c():
    """Presses Ctrl-C. A shell starts background jobs with that signal ignored, so it is turned on."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


class Ended(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process. A traceback would fail the test."""
    from parsimo.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["parsimo", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        return Ended(exit_info.value.code or 0, *capsys.readouterr())

    return run
