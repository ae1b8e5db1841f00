"""A SAPO step beside the same step on SciPy's RBFInterpolator, and beside SciPy's bare LAPACK solve."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from measure import interleaved, traced_mib
from scipy.interpolate import RBFInterpolator
from scipy.linalg import lapack
from table import Row

import parsimo as ps
from parsimo.algorithms import surrogate_de
from parsimo.models.rbf import Scaling, fit_rbf

#: Two rounds of the four targets that a problem with two constraints has.
STEPS = 8
REPEATS = 15
SCIPY = "SciPy's `RBFInterpolator`"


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


def per_step(*jobs):
    return [timing._replace(seconds=timing.seconds / STEPS) for timing in interleaved(*jobs, repeats=REPEATS)]


def step_row(n_var: int) -> Row:
    jobs = [partial(steps, half_way(n_var), on_scipy) for on_scipy in (False, True)]
    ours, scipy = (t._replace(mib=traced_mib(job)) for t, job in zip(per_step(*jobs), jobs, strict=True))
    same = f"the same trial in {(ours.value == scipy.value).all(axis=1).sum()} of {STEPS} steps"
    return Row(f"A SAPO step, D = {n_var}", f"the same step on {SCIPY}", [(ours, scipy)], 3, same)


def model_row(n_var: int) -> Row:
    """The part of a step in which the two sides differ."""
    done = half_way(n_var).done
    training, trials = done[-5 * n_var :], done.X[: 2 * ps.SAPO().population]

    def predictions(fit):
        return [fit(training.X, surrogate_de.outputs(training)).predict(trials) for _ in range(STEPS)]

    case = per_step(partial(predictions, fit_rbf), partial(predictions, fit_with_scipy))
    return Row(f"Its fit and prediction alone, D = {n_var}", SCIPY, [case])


def lapack_row(n_var: int) -> Row:
    size = 6 * n_var + 1
    system = np.asfortranarray(np.random.default_rng(0).random((size, size)))
    case = per_step(
        partial(steps, half_way(n_var), on_scipy=False),
        lambda: [lapack.dgesv(system, system[:, :3])[3] for _ in range(STEPS)],
    )
    return Row(f"A SAPO step, D = {n_var}", f"its bare LAPACK solve ({size} unknowns)", [case], 0.5)


def rows() -> Iterator[Row]:
    yield step_row(30)
    yield model_row(30)
    yield step_row(50)
    yield step_row(100)
    yield lapack_row(100)
