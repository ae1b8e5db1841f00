"""How busy 32 workers are kept, and how a study of a million evaluations is stored and opened.

python benchmarks/scale.py [workers] [dask] [million]
"""

import os
import random
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import parsimo as ps

WORKERS, BUDGET = 32, 2400


def sleeper(x):
    time.sleep(random.uniform(0.5, 5))
    return x @ x


def report_busy(name, **options):
    """From the start of the call, start-up included, to the start of the last evaluation."""
    problem = ps.Problem.from_function(sleeper, [(-1, 2)] * 10)
    with tempfile.TemporaryDirectory() as folder:
        began = time.time()
        history = ps.minimize(
            problem, BUDGET, study=Path(folder) / "run.db", progress=False, **options
        ).history
    drain = history.start.max()
    busy = (history.end.clip(max=drain) - history.start).sum() / (WORKERS * (drain - began))
    print(
        f"{name}: busy {busy:.1%} of {drain - began:.0f} s; {len(history)} results, {history.failed.sum()} failed"
    )


def workers():
    report_busy("32 local workers", workers=WORKERS)


def dask():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=8, threads_per_worker=4, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))
        threading.Timer(40, os.kill, (victim, signal.SIGKILL)).start()
        report_busy("Dask, 8 workers of 4 threads, one killed after 40 s", client=client)


def million():
    problem = ps.Problem.from_function(lambda X: (X**2).sum(axis=1), [(-1, 2)] * 10, vectorized=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.db"
        starts = ps.minimize(problem, 10**6, "random", study=path, progress=False).history.start[::100]
        first, last = (1000 * np.median(np.diff(part)) for part in (starts[:1000], starts[-1000:]))
        print(
            f"A batch of 100, proposed and stored: {first:.2f} ms in the first tenth, {last:.2f} ms in the last"
        )
        began = time.perf_counter()
        assert ps.load(path).best
        print(
            f"Opening {path.stat().st_size >> 20} MiB and finding the best: {time.perf_counter() - began:.2f} s"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["workers", "dask", "million"]:
        {"workers": workers, "dask": dask, "million": million}[part]()
