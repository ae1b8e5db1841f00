"""A SAPO step beside the same step on SciPy's RBFInterpolator, and beside SciPy's bare LAPACK solve."""

from collections.abc import Iterator
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from measure import Row, interleaved, peak_mib
from scipy.interpolate import RBFInterpolator
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

import parsimo as ps
from parsimo.algorithms import surrogate_de
from parsimo.models.rbf import Scaling

#: Two rounds of the four targets that a problem with two constraints has.
STEPS = 8
REPEATS = 7


def fit_with_scipy(X, Y):
    inputs = Scaling.of(X)
    model = RBFInterpolator(inputs.apply(X), Y, kernel="cubic", degree=1)
    return SimpleNamespace(predict=lambda at: model(inputs.apply(at)))


def half_way(n_var: int) -> SimpleNamespace:
    """What SAPO sees of a study after 1,500 evaluations: here, points closing in on the best of a sample."""
    problem = ps.get_problem("cec2017-f4", n_var=n_var, instance=1)
    (low, high), rng = problem.bounds.T, np.random.default_rng(0)
    X = rng.random((1500, n_var))
    best = X[problem.evaluate(low + X * (high - low)).F.argmin()]
    X = best + (X - best) * np.geomspace(1, 0.05, len(X))[:, None]
    values = problem.evaluate(low + X * (high - low))
    return SimpleNamespace(
        n_var=n_var,
        n_eq=0,
        levels=np.zeros(n_var, int),
        done=ps.Points(np.arange(len(X)), X, values.F, values.G),
        fresh=lambda trials: np.ones(len(trials), bool),
    )


def steps(run: SimpleNamespace, on_scipy: bool) -> np.ndarray:
    sapo, rng = ps.SAPO(), np.random.default_rng(0)
    state, chosen = sapo.start(run, rng), []
    with patch.object(surrogate_de, "fit_rbf", fit_with_scipy) if on_scipy else nullcontext():
        for _ in range(STEPS):
            proposal = sapo.propose(state, run, 1, rng)
            state = proposal.state
            chosen.append(proposal.X[0])
    return np.array(chosen)


def rows_at(n_var: int) -> Iterator[Row]:
    run, size = half_way(n_var), 6 * n_var + 1
    system = np.asfortranarray(np.random.default_rng(0).random((size, size)))
    jobs = [lambda: steps(run, on_scipy=False), lambda: steps(run, on_scipy=True)]
    if n_var == 100:
        jobs.append(lambda: [lapack.dgesv(system, system[:, :3])[3] for _ in range(STEPS)])
    ours, scipy, *solves = interleaved(*jobs, repeats=REPEATS)
    what, seconds = f"A SAPO step, D = {n_var}", ours.seconds / STEPS
    same = (ours.value == scipy.value).all(axis=1).sum()
    yield Row(
        what,
        "the same step on SciPy's RBFInterpolator",
        seconds,
        scipy.seconds / STEPS,
        target=3,
        ours_mib=peak_mib(jobs[0]),
        peer_mib=peak_mib(jobs[1]),
        quality=f"the same trial in {same} of {STEPS} steps",
    )
    for solve in solves:
        yield Row(
            what, f"its bare LAPACK solve ({size} unknowns)", seconds, solve.seconds / STEPS, target=0.5
        )


def rows() -> Iterator[Row]:
    with threadpool_limits(1):
        for n_var in (30, 50, 100):
            yield from rows_at(n_var)
