"""Kills real runs with SIGKILL at random moments, and checks that nothing is lost or left behind.

python benchmarks/faults.py --kills 200
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import count, cycle
from pathlib import Path

import numpy as np
import psutil
from distributed import LocalCluster

import parsimo as ps

ALGORITHMS = ["auto", "sapo", "nsga2"]
STUDY = """
budget = 150
minimize = "f"
constraints = "g <= 0"
variables.a = { low = -2, high = 2 }
variables.b = { low = 0.1, high = 10, log = true }
variables.n = { low = 1, high = 9, integer = true }
simulator.command = ["awk", "-v", "a={a}", "-v", "b={b}", "-v", "n={n}", "-v", "paid=PAID", "-f", "model.awk"]
"""
MODEL = """BEGIN {
    system("sleep 0.01")
    print a, b, n >> paid
    if (a > 1.5) exit 1
    printf "f = %.17g\\ng = %.17g\\n", (a - 1)^2 + log(b)^2 + (n - 4)^2, a + b - 1.5
}"""


class Run:
    """One study, started again and again until it is finished."""

    def __init__(self, folder, algorithm, options, workers):
        self.folder, self.algorithm, self.workers, self.kills = folder, algorithm, workers, 0
        folder.mkdir()
        (folder / "model.awk").write_text(MODEL)
        (folder / "study.toml").write_text(STUDY.replace("PAID", str(folder / "paid")))
        self.command = [
            sys.executable,
            "-m",
            "parsimo",
            "run",
            "study.toml",
            "-q",
            "--algorithm",
            algorithm,
            *options,
        ]

    def start(self):
        environment = os.environ | {"FAULT_CAMPAIGN": str(self.folder)}
        return subprocess.Popen(self.command, cwd=self.folder, env=environment, stdout=subprocess.DEVNULL)

    def stored(self):
        """Raises if the study is unreadable."""
        try:
            history = ps.load(self.folder / "study.db").history
        except ps.StudyError as error:
            if "no study" in str(error):
                return np.empty((0, 6))
            raise
        return np.column_stack([history.id, history.X, history.F, history.G])

    def kill_once(self, rng, startup):
        """False if the run finished first."""
        before, process = self.stored(), self.start()
        seen = before
        if rng.random() < 0.2:
            time.sleep(rng.uniform(0, startup))
        else:
            while process.poll() is None and len(seen := self.stored()) == len(before):
                time.sleep(0.05)
            time.sleep(rng.uniform(0, 0.4))
            seen = self.stored()
            time.sleep(rng.uniform(0, 0.03))
        process.kill()
        code = process.wait()
        assert code in (0, -9), f"the run ended with status {code}"
        self.kills += code == -9
        self.assert_no_process_left()
        assert np.array_equal(self.stored()[: len(seen)], seen, equal_nan=True), "a stored result was lost"
        return code == -9

    def assert_no_process_left(self):
        def ours(process):
            with suppress(psutil.Error):
                in_folder = process.environ().get("FAULT_CAMPAIGN") == str(self.folder)
                return in_folder or any(str(self.folder) in word for word in process.cmdline())

        deadline = time.monotonic() + 20
        while left := list(filter(ours, psutil.process_iter())):
            assert time.monotonic() < deadline, f"left running: {left}"
            time.sleep(0.05)

    def finish(self):
        """Returns how many evaluations were paid for twice: those that a kill caught before they were stored."""
        assert self.start().wait() == 0
        stored = self.stored()
        assert len(stored) == len(np.unique(stored[:, 1:4], axis=0)) == 150
        repeats = len((self.folder / "paid").read_text().splitlines()) - len(stored)
        assert repeats <= self.kills * self.workers
        return repeats


def campaign(kills, seed, root, address):
    rng, numbers, unbroken = random.Random(seed), count(), {}
    began = time.monotonic()
    subprocess.run(
        [sys.executable, "-c", "import parsimo.cli.study_file, parsimo.study.minimize, scipy.linalg"],
        check=True,
    )
    startup = 1.5 * (time.monotonic() - began)
    modes = {"serial": ([], 1), "4 workers": (["--workers", "4"], 4), "Dask": (["--scheduler", address], 4)}
    for index, (mode, (options, workers)) in enumerate(modes.items()):
        wanted, totals, algorithms = (kills + 2 - index) // 3, Counter(), cycle(ALGORITHMS)
        while totals["kills"] < wanted:
            run = Run(root / str(next(numbers)), next(algorithms), options, workers)
            while totals["kills"] + run.kills < wanted and run.kill_once(rng, startup):
                pass
            totals.update({"kills": run.kills, "studies": 1, "evaluations repeated": run.finish()})
            if mode == "serial":
                if run.algorithm not in unbroken:
                    unbroken[run.algorithm] = Run(root / str(next(numbers)), run.algorithm, [], 1)
                    unbroken[run.algorithm].finish()
                assert np.array_equal(run.stored(), unbroken[run.algorithm].stored(), equal_nan=True), (
                    "another history"
                )
        print(f"{mode}: {', '.join(f'{n} {what}' for what, n in totals.items())}", flush=True)
    print(
        "No stored result lost, no study unreadable, no process left, every serial history as the unbroken one."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as root,
        LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        campaign(arguments.kills, arguments.seed, Path(root), cluster.scheduler_address)
