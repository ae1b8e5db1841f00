"""Functions that run at once do not tread on each other's files."""

import subprocess
import time
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from support import line, minimize

import parsimo as ps

MODEL = """
import time
from pathlib import Path

def simulate(x):
    Path("deck.in").write_text(repr(x))
    time.sleep(0.1)
    with open("calls.log", "a") as log:
        log.write("*")
    Path(f"plot-{x}.txt").touch()
    return {"y": float(Path("deck.in").read_text()) + int(Path("data/zero").read_text() + Path("../zero").read_text())}
"""


def test_each_worker_has_its_own_scratch_files_and_finds_the_studys(cli):
    Path("study/data").mkdir(parents=True)
    for name, text in {
        "study/model.py": MODEL,
        "study/deck.in": "stale",
        "study/data/zero": "0",
        "zero": "0",
    }.items():
        Path(name).write_text(text)
    Path("study/s.toml").write_text(
        'budget = 9\nnoise = false\nminimize = "y"\nvariables.x = {low = 0, high = 1}\n'
        'simulator.python = "model.py:simulate"'
    )
    assert cli("run", "study/s.toml", "--workers", 3, "--algorithm", "random").code == 0
    history = ps.load("study/s.db").history
    assert_array_equal(history.F, history.X)
    assert Path("study/calls.log").read_text() == "*" * 9 and len(list(Path("study").glob("plot-*"))) == 9


@pytest.mark.parametrize("writer", ["a program", "an absolute path"])
def test_the_same_holds_for_workers_in_python(writer, tmp_path):
    def simulate(x):
        scratch = Path("out") if writer == "a program" else tmp_path / "out"
        if writer == "a program":
            subprocess.run(f"echo {x!r} > out; echo >> runs.log", shell=True, check=True)
        else:
            scratch.write_text(repr(x))
        time.sleep(0.1)
        return {"y": float(scratch.read_text())}

    Path("out").write_text("stale")
    history = minimize(line(simulate), 8, workers=2).history
    assert_array_equal(history.F, history.X)
    assert writer != "a program" or Path("runs.log").read_text() == "\n" * 8


@pytest.mark.parametrize("scratch", ["deck.txt", "job.db"])
def test_a_scratch_file_is_not_shared_for_being_appended_to_or_for_its_name(scratch, tmp_path):
    def simulate(x):
        if scratch == "job.db":
            subprocess.run(f"echo {x!r} > job.db", shell=True, check=True)
        else:
            Path(scratch).unlink(missing_ok=True)
            with Path(scratch).open("a") as deck:
                deck.write(f"{x!r}\n")
        (tmp_path / "begun" / repr(x)).touch()
        deadline = time.monotonic() + 30
        while len(list((tmp_path / "begun").iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return {"y": float(Path(scratch).read_text().split()[-1])}

    Path("job.db").write_text("0")
    (tmp_path / "begun").mkdir()
    history = minimize(line(simulate), 4, workers=2).history
    assert_array_equal(history.F, history.X)
