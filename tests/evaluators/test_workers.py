import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import is_alive, line, minimize, wait_until

import parsimo as ps


def test_a_slow_evaluation_holds_no_other(tmp_path):
    def simulate(x):
        try:
            (tmp_path / "first").touch(exist_ok=False)
        except FileExistsError:
            (tmp_path / f"done-{x}").touch()
        else:  # it ends only after all the others
            while len(list(tmp_path.glob("done-*"))) < 11:
                time.sleep(0.01)
        return {"y": x, "pid": os.getpid()}

    history = minimize(line(simulate), 12, workers=2, timeout=60).history
    assert_array_equal(history.F, history.X)
    assert set(history.worker) == {0, 1}
    assert not any(is_alive(row["pid"]) for row in history)


@pytest.mark.parametrize(("death", "reason"), [(signal.SIGSEGV, "SIGSEGV"), (signal.SIGKILL, "SIGKILL")])
def test_a_crash_costs_only_its_own_evaluation(death, reason):
    result = minimize(line(lambda x: os.kill(os.getpid(), death) if x > 0.85 else x), 8, workers=2)
    assert_array_equal(result.history.failed, result.history.X[:, 0] > 0.85)
    assert [failure.reason for failure in result.history.failures.values()] == [
        f"the worker was killed by {reason}"
    ]


def test_a_crash_in_a_batch_is_traced_to_its_design():
    def batch(X):
        return os._exit(9) if (X > 0.85).any() else X

    history = minimize(ps.Problem.from_function(batch, [(0, 1)], vectorized=True), 8, workers=2).history
    assert_array_equal(history.failed, history.X[:, 0] > 0.85)


def test_a_time_out_can_be_blamed_on_the_machine(tmp_path):
    def slow_once(x):
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            time.sleep(600)
        return x

    assert not minimize(line(slow_once), 2, timeout=1, retry_timeouts=True).history.failed.any()


def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(
        "import parsimo as ps\n"
        "print('started')\n"
        "shift = 2\n"
        "problem = ps.Problem.from_function(lambda x: print('noise') or x[0] + shift, [(0, 1)])\n"
        "print(ps.minimize(problem, 6, 'random', workers=2).history.F.min() >= 2)\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "started\nTrue\n"


def test_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    result = minimize(line(lambda x: int(os.environ["OMP_NUM_THREADS"])), 2, workers=2)
    assert result.best["y"] <= max(1, os.cpu_count() // 2)


def test_a_function_that_cannot_be_sent_is_refused_with_a_remedy():
    lock = threading.Lock()
    with pytest.raises(ps.InputError, match="ThreadPoolExecutor"):
        minimize(line(lambda x: lock and x), workers=2)


def test_threads_share_the_functions_memory():
    seen = []
    with ThreadPoolExecutor(3) as threads:
        result = minimize(line(lambda x: seen.append(x) or x), 9, client=threads)
    assert_array_equal(np.sort(seen), np.sort(result.history.X[:, 0]))


def test_any_executor_takes_time_outs():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        result = minimize(line(lambda x: time.sleep(600) if x > 0.85 else x), 8, client=executor, timeout=1)
    assert_array_equal(result.history.failed, result.history.X[:, 0] > 0.85)


def test_a_dead_executor_stops_the_run_and_costs_no_budget():
    threads = ThreadPoolExecutor(1)
    threads.shutdown()
    with pytest.raises(ps.SimulatorError, match="cost no budget"):
        minimize(line(lambda x: x), 9, client=threads, study="run.db")
    assert not minimize(line(lambda x: x), 9, study="run.db").history.failed.any()


def test_a_kill_ends_the_simulators_of_a_forking_executor(tmp_path):
    Path("script.py").write_text(
        "import concurrent.futures, multiprocessing, os, parsimo as ps\n"
        f"command = ps.Command(['sh', '-c', 'echo $$ > {tmp_path}/pid; exec sleep 600'])\n"
        "executor = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context('fork'))\n"
        "ps.minimize(ps.Problem(command, {'x': ps.Real(0, 1)}, minimize='y'), 2, 'random', client=executor)\n"
    )
    Path("pid").touch()
    run = subprocess.Popen([sys.executable, "script.py"], start_new_session=True)
    try:
        pid = wait_until(Path("pid").read_text)
        run.kill()
        run.wait()
        wait_until(lambda: not is_alive(pid))
    finally:
        os.killpg(run.pid, signal.SIGKILL)  # the executor's own processes, which are the user's
