"""WGAN-GP training, and whole RVEA-WG runs, beside the same networks in eager PyTorch.

Each measurement has a process of its own, which runs this file. The CPU rows are CPU time on one core. The
GPU rows, which appear where PyTorch finds a GPU, are wall time, and their CPU side may use every core.
"""

import json
import os
import resource
import subprocess
import sys
import time

import numpy as np
from measure import Row, interleaved

from parsimo.models import wgan

TORCH = "PyTorch, eager"
TARGETS = {12: 10, 300: 6, 1_000: 4, 5_000: 3}
POPULATION = 105


def rows():
    yield from cpu_rows()
    if _in_new_process("has_gpu", device="cuda"):
        yield from gpu_rows()


def cpu_rows():
    for n_var, target in TARGETS.items():
        ours, peer = _in_new_process("training", n_var, ["jax", "torch"], "cpu", device="one core")
        yield _row(f"WGAN-GP, one generation, D={n_var:,}", TORCH, ours, peer, target, "error of the mean")
    for suite in "dtlz2", "lsmop1":
        ours, peer = (
            _in_new_process("whole_run", suite, side, device="one core") for side in ("jax", "torch")
        )
        yield _row(f"rvea-wg, {suite}, M=3, a whole run in a new process", TORCH, ours, peer, 2, "IGD")


def gpu_rows():
    for n_var in TARGETS:
        what = f"WGAN-GP on a GPU, one generation, D={n_var:,}"
        ours, peer = _in_new_process("training", n_var, ["jax", "torch"], "cuda", device="cuda")
        yield _row(what, f"{TORCH}, on the GPU", ours, peer, 5, "error of the mean")
    (on_cpu,) = _in_new_process("training", n_var, ["jax"], "cpu", device="every core")
    yield _row(what, "parsimo on the CPU", ours, on_cpu, 10, "error of the mean")


def _row(what, label, ours, peer, target, measure):
    quality = f"{measure} {ours['score']:.3g} against {peer['score']:.3g}"
    return Row(
        what, label, ours["seconds"], peer["seconds"], target, ours.get("mib"), peer.get("mib"), quality
    )


def _in_new_process(job, *arguments, device):
    environment = os.environ | ({} if device == "cuda" else {"JAX_PLATFORMS": "cpu"})
    command = [sys.executable, __file__, json.dumps([job, arguments, device])]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def has_gpu():
    import torch

    return torch.cuda.is_available()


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
        rounds(wgan.trained if side == "jax" else _torch_trainer(torch_device)).__next__ for side in sides
    ]
    for job in jobs:
        job()
    one_core = len(os.sched_getaffinity(0)) == 1
    timings = interleaved(*jobs, clock=time.process_time if one_core else time.perf_counter)
    return [
        {"seconds": seconds, "score": abs(wgan.sample(gan, 500, rng).mean(axis=0) - real.mean(axis=0)).mean()}
        for seconds, gan in timings
    ]


def whole_run(suite, side):
    """Everything since the interpreter started counts: imports, compilation and evaluations."""
    import parsimo as ps

    if side == "torch":
        wgan.trained = _torch_trainer("cpu")
    problem = ps.get_problem(suite, n_obj=3)
    result = ps.minimize(problem, budget=15 * POPULATION, algorithm="rvea-wg", study=None, progress=False)
    seconds, mib = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": seconds, "mib": mib, "score": ps.igd(result.population.F, problem.reference_front())}


def _torch_trainer(device):
    from torch_wgan import TorchTrainer

    return TorchTrainer(device)


if __name__ == "__main__":
    job, arguments, device = json.loads(sys.argv[1])
    if device == "one core":
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print(json.dumps(globals()[job](*arguments)))
