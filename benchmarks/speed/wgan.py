"""WGAN-GP training, and whole RVEA-WG runs, beside the same networks in eager PyTorch.

Each measurement has a process of its own, which runs this file. On one core it is CPU time, else wall time.
"""

import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
from measure import Timing, interleaved, peak_resident_mib
from table import Row

from parsimo.models import wgan

TORCH = "PyTorch, eager"
TARGETS = {12: 10, 300: 6, 1_000: 4, 5_000: 3}
POPULATION = 105


def rows():
    for n_var, target in TARGETS.items():
        case = in_new_process("training", n_var, ["jax", "torch"], "cpu", device="one core")
        yield row(f"WGAN-GP, one generation, D = {n_var:,}", TORCH, case, target)
    for suite in "dtlz2", "lsmop1":
        runs = [
            [
                in_new_process("whole_run", suite, side, seed, device="one core")[0]
                for side in ("jax", "torch")
            ]
            for seed in range(3)
        ]
        case = [Timing(*np.median(side, axis=0)[:3]) for side in zip(*runs, strict=True)]
        yield row(f"RVEA-WG on {suite.upper()}, a whole run in a new process", TORCH, case, 2, "IGD")


def row(what, peer, case, target, score="error of the mean"):
    return Row(what, peer, [case], target, f"{score} {case[0].value:.2g} against {case[1].value:.2g}")


def in_new_process(job, *arguments, device):
    environment = os.environ | ({} if device == "cuda" else {"JAX_PLATFORMS": "cpu"})
    command = [sys.executable, __file__, json.dumps([job, arguments, device])]
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return [Timing(*timing) for timing in json.loads(printed)]


def training(n_var, sides, torch_device):
    """Time rounds after the first, which compiles. Score how near the samples' mean comes to the data's."""
    rng = np.random.default_rng(0)
    real, rejects = rng.normal(rng.uniform(0.2, 0.8, n_var), 0.05, (80, n_var)), rng.random((105, n_var))
    first = wgan.untrained(n_var, rng)

    def rounds(train):
        gan, rng = first, np.random.default_rng(1)
        while True:
            gan = train(gan, wgan.lessons(real, rejects, 40, POPULATION, rng))
            yield gan

    jobs = [
        rounds(_jax_trainer() if side == "jax" else _torch_trainer(torch_device)).__next__ for side in sides
    ]
    for job in jobs:
        job()
    one_core = len(os.sched_getaffinity(0)) == 1
    timings = interleaved(*jobs, repeats=5, clock=time.process_time if one_core else time.perf_counter)
    return [
        timing._replace(
            value=abs(wgan.sample(timing.value, 500, rng).mean(axis=0) - real.mean(axis=0)).mean()
        )
        for timing in timings
    ]


def whole_run(suite, side, seed):
    """Everything since the interpreter started counts: imports, compilation and evaluations."""
    import parsimo as ps

    if side == "torch":
        sys.modules["parsimo.models.wgan_training"] = SimpleNamespace(train=_torch_trainer("cpu"))
    problem = ps.get_problem(suite, n_obj=3)
    result = ps.minimize(problem, 15 * POPULATION, "rvea-wg", seed, study=None, progress=False)
    seconds, mib = time.process_time(), peak_resident_mib()
    return [Timing(seconds, ps.igd(result.population.F, problem.reference_front()), mib)]


def _jax_trainer():
    from parsimo.models.wgan_training import train

    return train


def _torch_trainer(device):
    from torch_wgan import TorchTrainer

    return TorchTrainer(device)


if __name__ == "__main__":
    job, arguments, device = json.loads(sys.argv[1])
    if device == "one core":
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print(json.dumps(globals()[job](*arguments)))
