"""Against a real scheduler and workers on loopback."""

import asyncio
import os
import pickle
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from support import is_alive, line, minimize, start_parsimo, wait_until

from parsimo.cli.study_file import read_study

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    with (
        # Or the cluster gives up a worker that happens to be down 15 s after an earlier death.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_time_outs_and_crashes_cost_one_evaluation(client):
    def simulate(x):
        return time.sleep(600) if x > 0.9 else os.abort() if x > 0.8 else x

    history = minimize(line(simulate), 8, client=client, timeout=1.5).history
    assert sorted(failure.kind for failure in history.failures.values()) == ["design", "timeout"]
    assert_array_equal(history.failed, history.X[:, 0] > 0.8)
    assert set(history.worker) == {0, 1}


@pytest.mark.parametrize(
    "simulator",
    [
        'command = ["sh", "run.sh"]\ntemplates = { "deck" = "deck.tmpl" }\nfiles = ["offset"]',
        'python = "model.py:simulate"\nfiles = ["offset"]',
    ],
    ids=["command", "python"],
)
def test_files_reach_workers_that_cannot_see_them(client, simulator):
    home = Path("home")
    home.mkdir()
    (home / "offset").write_text("offset = 5")
    (home / "deck.tmpl").write_text("y = {x}\n")
    (home / "run.sh").write_text("cat deck offset; ! grep -q ' 0.9' deck")
    (home / "model.py").write_text(
        "def simulate(x):\n    assert x < 0.9\n    return {'y': x, 'offset': int(open('offset').read()[-1])}"
    )
    (home / "study.toml").write_text(
        f'minimize = "y"\nvariables.x = {{ low = 0, high = 1 }}\n[simulator]\n{simulator}'
    )
    problem = read_study(home / "study.toml").problem
    shutil.rmtree(home)
    result = minimize(problem, 8, client=client, study="run.db")
    assert result.best["offset"] == 5 and result.history.failed.sum() == 1
    if "command" in simulator:
        (failure,) = result.history.failures.values()
        assert Path(failure.folder).parent == Path.cwd() / "run-evaluations"
        assert Path(failure.folder, "deck").read_text().startswith("y = 0.9")


def test_a_killed_run_leaves_no_simulator_on_the_cluster(client, tmp_path):
    # Killing its guardian stands in for other machines, which that cannot reach.
    Path("study.toml").write_text(
        'budget = 9\nminimize = "y"\nvariables.x = { low = 0, high = 1 }\n'
        f'simulator.command = ["sh", "-c", "echo $$ >> {tmp_path}/pids; exec sleep 600"]'
    )
    Path("pids").touch()
    run = start_parsimo("run", "study.toml", "--algorithm", "random", "--scheduler", client.scheduler.address)
    wait_until(lambda: len(Path("pids").read_text().split()) == 2)
    for guardian in psutil.Process(run.pid).children():
        guardian.kill()
    run.kill()
    run.communicate()
    wait_until(lambda: not any(map(is_alive, Path("pids").read_text().split())))


def test_a_killed_worker_loses_nothing_and_files_are_sent_once(client, tmp_path, monkeypatch):
    mesh = os.urandom(2**20)

    def simulate(x):
        assert len(mesh) == 2**20
        if x > 0.9 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").write_text(str(os.getpid()))
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        return x

    sizes, submit = [], client.submit

    def measured(*arguments, **options):
        sizes.append(len(pickle.dumps(arguments)))
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", measured)
    history = minimize(line(simulate), 10, client=client).history
    assert sum(sizes) < 2 * len(mesh)
    assert len(history) == 10 and not history.failed.any()
    wait_until(lambda: not is_alive((tmp_path / "killed").read_text()))


def test_a_restart_of_the_cluster_costs_one_attempt(client, tmp_path, monkeypatch):
    mesh, doomed = os.urandom(2**18), set(client.run(os.getpid).values())
    restart_workers = client.cluster.scheduler.restart_workers

    async def one_by_one(**options):
        for address in list(client.cluster.scheduler.workers):
            await asyncio.sleep(1)
            await restart_workers([address], **options)

    def simulate(x):
        with (tmp_path / "starts").open("a") as starts:
            print(x, file=starts)
        return time.sleep(600) if os.getppid() in doomed else x + 0 * len(mesh)

    monkeypatch.setattr(client.cluster.scheduler, "restart_workers", one_by_one)
    with ThreadPoolExecutor() as threads:
        run = threads.submit(minimize, line(simulate), 2, client=client, workers=1)
        wait_until(lambda: Path("starts").exists() and Path("starts").read_text())
        client.restart()
        history = run.result(120).history
    assert len(history) == 2 and not history.failed.any()
    assert len(Path("starts").read_text().split()) == 3


def test_a_design_that_takes_its_worker_down_starts_three_times(client, tmp_path):
    def simulate(x):
        with (tmp_path / "starts").open("a") as starts:
            print(x, file=starts)
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)

    assert minimize(line(simulate), 1, client=client).stop_reason == "failing"
    assert len(Path("starts").read_text().split()) == 3


def test_a_bench_on_the_cluster_gives_the_tables_of_a_local_one(client, cli):
    grid = ["bench", "--problems", "bnh", "--algorithms", "random", "--budget", 20, "--runs", 2]
    remote = cli(*grid, "--folder", "remote", "--scheduler", client.scheduler.address)
    assert remote.code == 0 and remote.out == cli(*grid).out
