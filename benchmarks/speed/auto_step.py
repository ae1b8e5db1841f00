"""The time that `auto` and its peers spend in their own code, for each evaluation."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from measure import Timing
from table import Row

import parsimo as ps

sys.path.append(str(Path(__file__).parents[1] / "one"))
from meter import Finished, Meter
from peers import run_peer


class Stopwatch:
    """Wraps a function. It keeps the results, and adds up the time that is spent outside it."""

    def __init__(self, function):
        self.function, self.results, self.outside, self._left = function, [], 0.0, time.process_time()

    def __call__(self, X):
        self.outside += time.process_time() - self._left
        self.results += list(values := self.function(X))
        self._left = time.process_time()
        return values


def timed(search, new_problem, budget) -> Timing:
    """Its value is the best feasible objective, or with several objectives the IGD."""
    search(new_problem(), 15)  # imports are not timed
    problem = new_problem()
    problem.function = watch = Stopwatch(problem.function)
    search(problem, budget)
    F, G = np.hsplit(np.array(watch.results), [problem.n_obj])
    F = F[(G <= 1e-6).all(axis=1)]
    score = ps.igd(F, problem.reference_front()) if problem.n_obj > 1 else F.min(initial=np.inf)
    return Timing(watch.outside / len(watch.results), score)


def auto(problem, budget):
    ps.minimize(problem, budget, study=None, progress=False)


def cobyqa(problem, budget):
    with suppress(Finished):
        run_peer("cobyqa", Meter(problem, budget, -np.inf, 0), 0)


def optuna_gp(problem, budget):
    import optuna

    def objective(trial):
        x = [trial.suggest_float(f"x{axis}", *bounds) for axis, bounds in enumerate(problem.bounds)]
        values = problem.function(np.array([x]))[0].tolist()
        for index, excess in enumerate(values[problem.n_obj :]):
            trial.set_constraint(f"g{index}", excess)
        return values[: problem.n_obj]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        sampler = optuna.samplers.GPSampler(seed=0, deterministic_objective=True)
        optuna.create_study(directions=["minimize"] * problem.n_obj, sampler=sampler).optimize(
            objective, budget
        )


#: The label and the target of each peer.
PEERS = {cobyqa: ("SciPy's COBYQA", 1), optuna_gp: ("Optuna's GP sampler", 20)}


def row(title, new_problem, budget, peer):
    case = [timed(search, new_problem, budget) for search in (auto, peer)]
    quality = (
        f"{'IGD' if new_problem().n_obj > 1 else 'best'} {case[0].value:.4g} against {case[1].value:.4g}"
    )
    label, target = PEERS[peer]
    return Row(f"`auto`, for each of {budget:,} evaluations: {title}", label, [case], target, quality)


def rows() -> Iterator[Row]:
    f5 = partial(ps.get_problem, "cec2017-f5", instance=1)
    yield row("CEC F5, D = 30", partial(f5, n_var=30), 3_000, cobyqa)
    yield row("CEC F5, D = 30", partial(f5, n_var=30), 300, cobyqa)
    yield row("CEC F5, D = 12", partial(f5, n_var=12), 100, optuna_gp)
    yield row("DTLZ2, M = 3, D = 12", partial(ps.get_problem, "dtlz2"), 100, optuna_gp)
