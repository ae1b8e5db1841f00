"""The time that `auto` and SciPy's COBYQA spend in their own code, over 3,000 evaluations."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import Row
from threadpoolctl import threadpool_limits

import parsimo as ps

sys.path.append(str(Path(__file__).parents[1] / "one"))
from peers import run_peer

BUDGET = 3000
#: COBYQA's budget. At 100 variables it is cut short to save minutes, so the true ratio is larger.
PEER_BUDGETS = {30: BUDGET, 100: 500}


class Stopwatch:
    """Wraps a function, and notes at each call how much time has been spent outside it."""

    def __init__(self, function):
        self.function, self.outside, self._left = function, [], time.process_time()

    def __call__(self, X):
        self.outside.append(time.process_time() - self._left)
        values = self.function(X)
        self.outside += [0.0] * (len(X) - 1)
        self._left = time.process_time()
        return values


def timed(n_var, search):
    """The own time before each evaluation, and the best feasible value."""
    problem = ps.get_problem("cec2017-f5", n_var=n_var, instance=1)
    problem.function = watch = Stopwatch(problem.function)
    best = search(problem)
    return np.array(watch.outside), best


def auto(problem):
    return ps.minimize(problem, BUDGET, study=None, progress=False).best["f1"]


def cobyqa(problem):
    return run_peer("cobyqa", problem, PEER_BUDGETS[problem.n_var], -np.inf, 0).min()


def rows() -> Iterator[Row]:
    with threadpool_limits(1):
        ps.minimize(ps.get_problem("spring"), 10, study=None, progress=False)  # loads the modules
        for n_var, peer_budget in PEER_BUDGETS.items():
            (ours, our_best), (theirs, their_best) = timed(n_var, auto), timed(n_var, cobyqa)
            thirds = " / ".join(f"{1000 * part.mean():.2f}" for part in np.split(ours, 3))
            yield Row(
                f"auto, own time over {BUDGET:,} evaluations of CEC F5, D = {n_var}",
                f"SciPy COBYQA, {peer_budget:,} evaluations",
                ours.sum(),
                theirs.sum(),
                target=0.5,
                quality=f"best {our_best:.4g} against {their_best:.4g}; ms an evaluation by thirds: {thirds}",
            )
