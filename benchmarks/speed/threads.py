"""Whether threads cost time when nobody has limited them. Each side is a new process, and in wall time."""

import os
import statistics
import subprocess
import sys
import time

import numpy as np
from measure import Timing
from table import Row

import parsimo as ps

CORES = len(os.sched_getaffinity(0))
#: One thread must win by no more than the noise.
TARGET = 0.9


def small_models():
    ps.minimize(ps.get_problem("cec2017-f4", n_var=50, instance=1), 1_000, "sapo", study=None, progress=False)


def solves(x):
    system = np.random.default_rng(0).random((400, 400))
    return sum(np.linalg.solve(system, system[0] + x[0])[0] for _ in range(20))


def busy_workers():
    problem = ps.Problem.from_function(solves, [(0, 1)])
    ps.minimize(problem, 20 * CORES, "random", workers=CORES, study=None, progress=False)


def in_new_process(job, environment):
    return float(subprocess.check_output([sys.executable, __file__, job.__name__], env=environment))


def rows():
    unlimited = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    for job, what in (
        (small_models, "A SAPO run at D = 50"),
        (busy_workers, f"{CORES} workers whose function calls LAPACK"),
    ):
        sides = unlimited, unlimited | {"OMP_NUM_THREADS": "1"}
        runs = [[in_new_process(job, environment) for environment in sides] for _ in range(5)]
        case = [Timing(statistics.median(seconds)) for seconds in zip(*runs, strict=True)]
        yield Row(f"{what}, threads not limited", "the same with `OMP_NUM_THREADS=1`", [case], TARGET)


if __name__ == "__main__":
    job = globals()[sys.argv[1]]
    job()  # imports are not timed
    began = time.perf_counter()
    job()
    print(time.perf_counter() - began)
