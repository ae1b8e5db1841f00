"""What has no peer, at its usual size and with ten times the evaluations, the variables or the population."""

import contextlib
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import forked
from table import Growth

import parsimo as ps
from parsimo.algorithms import get_algorithm
from parsimo.cli.views import export


def rows():
    for name in "sapo", "glosade", "fmsade", "mpmls", "sa-tsde":
        yield row(f"`{name}`, CEC F4, D = 10, 500 evaluations", partial(one_objective, name), 500, 10, None)
    for name in "rm-meda", "mopso":
        what = f"`{name}`, LSMOP1, M = 3, D = 300, 10,500 evaluations, population 105"
        yield row(what, partial(three_objectives, name), 10_500, 300, 105)
    for name in "igd", "hypervolume":
        for n_obj, size in (3, 105), (10, 275):
            yield row(
                f"`{name}`, M = {n_obj}, {size} points", partial(indicator, name, n_obj), None, None, size
            )
    with tempfile.TemporaryDirectory() as folder:
        for name, action in ("`export`", exported), ("`report`", reported), ("Resuming", resumed):
            what = f"{name}, DTLZ2, D = 30, 3,000 evaluations"
            yield row(what, partial(on_a_study, action, Path(folder)), 3_000, 30, None)


def row(what, prepare, *usual):
    """`prepare` takes the three sizes, and returns the job. A size that does not apply is None."""

    def timed(sizes):
        return forked(lambda: None, *[prepare(*sizes)] * 3, limit=60)

    prepare(*usual)()  # the forks then have nothing to import
    larger = [size and timed([*usual[:k], 10 * size, *usual[k + 1 :]]) for k, size in enumerate(usual)]
    return Growth(what, timed(usual), larger)


def run(problem, algorithm, budget):
    ps.minimize(problem, budget, algorithm, study=None, progress=False)


def one_objective(name, budget, n_var, _population):
    return partial(run, ps.get_problem("cec2017-f4", n_var=n_var, instance=1), name, budget)


def three_objectives(name, budget, n_var, population):
    return partial(
        run, ps.get_problem("lsmop1", n_var=n_var), get_algorithm(name, population=population), budget
    )


def indicator(name, n_obj, _budget, _n_var, size):
    front = ps.get_problem("dtlz2", n_obj=n_obj).reference_front()
    F = abs(np.random.default_rng(0).normal(size=(size, n_obj)))
    F /= np.linalg.norm(F, axis=1, keepdims=True)
    return partial(ps.igd, F, front) if name == "igd" else partial(ps.hypervolume, F, [1.1] * n_obj)


def on_a_study(action, folder, budget, n_var, _population):
    problem, study = ps.get_problem("dtlz2", n_var=n_var), folder / f"{budget}-{n_var}.db"
    ps.minimize(problem, budget, "nsga2", study=study, progress=False)
    return partial(action, problem, study, budget)


def exported(problem, study, budget):
    with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
        export([str(study)], standalone_mode=False)


def reported(problem, study, budget):
    ps.load(study).report(study.with_suffix(".html"))


def resumed(problem, study, budget):
    """On a copy, for one more evaluation."""
    ps.minimize(problem, budget + 1, study=shutil.copy(study, study.with_suffix(".copy")), progress=False)
