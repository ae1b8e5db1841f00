"""On a real file system of 1 MiB, which only the test's own processes see."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from support import line, minimize

import parsimo as ps

PRIVATELY = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
MOUNT = "mount -t tmpfs -o size=1m tmpfs disk"
RUN = f"{sys.executable} -m parsimo run study.toml -q --study disk/run.db"
FILL = "head -c 2000000 /dev/zero >"


def on_a_small_disk(simulator, script):
    Path("disk").mkdir()
    if subprocess.call(["sh", "-c", f"unshare --map-root-user --mount {MOUNT}"], stderr=subprocess.DEVNULL):
        pytest.skip("this system lets no user mount a tmpfs")
    Path("study.toml").write_text(
        'budget = 2\nalgorithm = "random"\nminimize = "y"\nvariables.x = { low = 0, high = 1 }\n'
        f"[simulator]\n{simulator}"
    )
    whole = f"{MOUNT}; mkdir disk/tmp; export TMPDIR=$PWD/disk/tmp TOP=$PWD; {script}; cp disk/run.db ."
    said = subprocess.run([*PRIVATELY, whole], capture_output=True, text=True).stderr
    history = ps.load("run.db").history
    assert len(history) == 2 and not history.failed.any() and "Traceback" not in said, said
    assert_allclose(history.F, history.X)


@pytest.mark.parametrize("target", ["", "> out"], ids=["printed", "in a file"])
def test_output_that_was_cut_short_is_no_result(target):
    # The disk is full for a moment, and the program exits with 0, as C and Fortran programs do.
    Path("sim.sh").write_text(
        f"{{ echo y = 7; seq 9000; mkdir $TOP/once && {FILL} scratch; seq 90000; echo y = $1; }} {target}\n"
        "rm -f scratch"
    )
    output = 'output = "out"' * bool(target)
    on_a_small_disk(f'command = "sh sim.sh {{x}}"\n{output}\n[outputs]\ny.take = "last"', RUN)


@pytest.mark.parametrize("simulator", ['command = "sh sim.sh {x}"', 'python = "model.py:simulate"'])
def test_results_that_could_not_be_stored_are_not_paid_for_again(simulator):
    # Both designs end after the disk has filled.
    Path("sim.sh").write_text(
        "echo y = $1; sleep 0.2; echo $1 >> $TOP/paid; until [ -e $TOP/full ]; do sleep 0.02; done"
    )
    Path("model.py").write_text(
        "import os\ndef simulate(x):\n    os.system(f'sh $TOP/sim.sh {x}')\n    return x"
    )
    Path("paid").touch()
    fill = f"until [ $(wc -l < paid) = 2 ]; do sleep 0.02; done; {FILL} disk/filler; touch full"
    on_a_small_disk(simulator, f"({fill}) & {RUN} --workers 2; wait; rm disk/filler; {RUN} --workers 2")
    assert len(Path("paid").read_text().split()) == 2


def test_a_function_that_finds_the_disk_full_is_tried_again():
    errors = [OSError(errno.ENOSPC, "No space left on device")]

    def simulate(x):
        if errors:
            raise errors.pop()
        return x

    assert not minimize(line(simulate), 1).history.failed.any()
