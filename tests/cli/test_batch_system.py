"""[cluster], against stand-ins for sbatch and its kin that start real workers on loopback."""

import os
import signal
from pathlib import Path

import pytest
from support import is_alive, start_parsimo, wait_until

import parsimo as ps

STUDY = """
budget = 3
algorithm = "random"
minimize = "y"
variables.x = { low = 0, high = 1 }
simulator.command = ["sh", "-c", "echo >> $TOP/started; until [ -e $TOP/go ]; do sleep 0.02; done; echo y = {x}"]

[cluster]
memory = "1GB"
walltime = 00:10:00
interface = "lo"
account = "wings"
"""
#: A job's id is that of its process group. LSF may give the script as input.
SUBMIT = """#!/bin/sh
[ "$1" = -terse ] && shift
cat "$@" > $TOP/script-$$
grep -q "q gone" $TOP/script-$$ && echo no such queue >&2 && exit 1
setsid sh -c 'echo $$ >> $TOP/jobs; exec bash $0 > job-$$.err 2>&1' $TOP/script-$$ < /dev/null > /dev/null 2>&1 &
echo "Job <$!> is submitted"
"""


@pytest.fixture(autouse=True)
def batch_system(tmp_path, monkeypatch):
    programs = dict.fromkeys(["sbatch", "qsub", "bsub"], SUBMIT) | {"lsid": "#!/bin/sh\necho IBM LSF 10.1.0"}
    programs |= dict.fromkeys(["scancel", "qdel", "bkill"], "#!/bin/bash\nkill -- -$1")
    for name, text in programs.items():
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    Path("jobs").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("TOP", str(tmp_path))
    yield
    wait_until(lambda: not any(map(is_alive, jobs())))


def jobs():
    return Path("jobs").read_text().split()


def test_a_job_that_ends_is_replaced_and_the_last_ends_with_the_run():
    Path("study.toml").write_text(f'{STUDY}system = "slurm"')
    run = start_parsimo("run", "study.toml", "-q")
    wait_until(Path("started").exists)
    os.killpg(int(jobs()[0]), signal.SIGTERM)  # its wall time is up
    wait_until(lambda: len(jobs()) == 2)
    Path("go").touch()
    said = run.communicate(timeout=120)[1]
    history = ps.load("study.db").history
    assert len(history) == 3 and not history.failed.any() and "Traceback" not in said
    script = next(Path().glob("script-*")).read_text()
    assert "#SBATCH -A wings" in script and "#SBATCH -t 00:10:00" in script and "tls://" in script
    assert not list(Path().rglob("*.pem"))


def test_queued_jobs_are_cancelled_when_the_run_is_killed():
    Path("study.toml").write_text(
        f'{STUDY}system = "lsf"\njobs = 9\ncores = 2\njob_script_prologue = "sleep 600"'
    )
    run = start_parsimo("run", "study.toml", "-q")
    wait_until(lambda: len(jobs()) >= 2)
    run.kill()
    run.communicate()
    assert len(jobs()) == 2  # enough for the budget


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ('system = "pbs"\npython = "/no/python"', "/no/python: No such file"),
        ('system = "sge"\nqueue = "gone"', "no such queue"),
        ('system = "condor"', "'slurm', 'pbs', 'sge' or 'lsf'"),
    ],
)
def test_jobs_that_cannot_work_stop_the_run_with_their_cause(setting, named):
    Path("study.toml").write_text(STUDY + setting)
    run = start_parsimo("run", "study.toml", "-q")
    said = run.communicate(timeout=120)[1]
    assert run.returncode == 1 and named in said and "Traceback" not in said
