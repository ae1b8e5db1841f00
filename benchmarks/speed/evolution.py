"""Whole runs of NSGA-II and RVEA beside pymoo, and beside EvoX and pygmo where they are installed.

Every library calls the same vectorized objective and keeps its own default operators.
"""

from functools import partial
from importlib.util import find_spec
from itertools import product

import numpy as np
from measure import Row, interleaved, peak_mib

import parsimo as ps
from parsimo.algorithms import get_algorithm
from parsimo.operators.lattice import lattice, lattice_size
from parsimo.operators.pareto import non_dominated

#: The peers take seconds for one generation of the largest population.
GENERATIONS = {100: 50, 1_000: 8, 10_000: 2}


def ours(name, problem, size, generations, seed):
    algorithm = get_algorithm(name, population=size)
    result = ps.minimize(
        problem, budget=size * generations, algorithm=algorithm, seed=seed, study=None, progress=False
    )
    return result.population.F


def pymoo(name, problem, size, generations, seed):
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.algorithms.moo.rvea import RVEA
    from pymoo.core.problem import Problem
    from pymoo.functions import is_compiled
    from pymoo.optimize import minimize

    class Wrapped(Problem):
        def _evaluate(self, X, out):
            out["F"] = problem.function(X)

    assert is_compiled()
    # In pymoo's favour: its search for duplicates takes a minute a generation at the largest size.
    settings = {"pop_size": size, "eliminate_duplicates": size < 5_000}
    algorithm = NSGA2(**settings) if name == "nsga2" else RVEA(lattice(problem.n_obj, size), **settings)
    wrapped = Wrapped(problem.n_var, problem.n_obj, xl=problem.bounds[:, 0], xu=problem.bounds[:, 1])
    return minimize(wrapped, algorithm, ("n_gen", generations), seed=seed).pop.get("F")


def evox(name, problem, size, generations, seed):
    import torch
    from evox.algorithms import NSGA2, RVEA
    from evox.core import Problem
    from evox.workflows import StdWorkflow

    class Wrapped(Problem):
        def evaluate(self, X):
            return torch.from_numpy(problem.function(X.numpy())).float()

    torch.manual_seed(seed)
    settings = size, problem.n_obj, *torch.from_numpy(problem.bounds.T).float()
    algorithm = NSGA2(*settings) if name == "nsga2" else RVEA(*settings, max_gen=generations)
    workflow = StdWorkflow(algorithm, Wrapped())
    with torch.no_grad():
        workflow.init_step()
        for _ in range(generations - 1):
            workflow.step()
    F = algorithm.fit.double().numpy()
    return F[~np.isnan(F).any(axis=1)]


def pygmo(name, problem, size, generations, seed):
    import pygmo as pg

    objective, bounds, n_obj = problem.function, problem.bounds.T, problem.n_obj

    class Wrapped:
        def fitness(self, x):
            return self.batch_fitness(x)

        def batch_fitness(self, X):
            return objective(X.reshape(-1, bounds.shape[1])).ravel()

        def get_bounds(self):
            return tuple(bounds)

        def get_nobj(self):
            return n_obj

    in_batches = pg.bfe(pg.member_bfe())
    algorithm = pg.nsga2(gen=generations - 1, seed=seed)
    algorithm.set_bfe(in_batches)
    return pg.algorithm(algorithm).evolve(pg.population(Wrapped(), size, b=in_batches, seed=seed)).get_f()


#: The label, the target and the methods of each peer.
PEERS = {
    pymoo: ("pymoo, compiled", 5, ["nsga2", "rvea"]),
    evox: ("EvoX, eager", 2, ["nsga2", "rvea"]),
    pygmo: ("pygmo", 2, ["nsga2"]),
}


def rows(populations=tuple(GENERATIONS), peers=tuple(PEERS)):
    for population, name, suite, n_obj in product(
        populations, ["nsga2", "rvea"], ["dtlz2", "lsmop1"], [3, 10]
    ):
        rivals = [peer for peer in peers if name in PEERS[peer][2] and find_spec(peer.__name__)]
        yield from _case(name, suite, n_obj, population, rivals) if rivals else ()


def _case(name, suite, n_obj, population, rivals):
    problem, generations = ps.get_problem(suite, n_obj=n_obj), GENERATIONS[population]
    # Some peers cut RVEA's population to the lattice, so all get that size.
    size = population if name == "nsga2" else lattice_size(n_obj, population)
    ours(name, problem, size, 2, seed=0)  # imports are not timed
    for peer in rivals:
        peer(name, problem, 20, 2, seed=0)
    jobs = [partial(library, name, problem, size, generations) for library in (ours, *rivals)]
    seeds = range(3 if population <= 100 else 1)
    runs = [interleaved(*(partial(job, seed) for job in jobs), repeats=1) for seed in seeds]
    seconds = np.median([[timing.seconds for timing in run] for run in runs], axis=0)
    front = problem.reference_front()
    igd = np.mean([[ps.igd(F[non_dominated(F)], front) for _, F in run] for run in runs], axis=0)
    own_mib = peak_mib(partial(jobs[0], 0))
    for i, peer in enumerate(rivals, 1):
        label, target, _ = PEERS[peer]
        # The memory of PyTorch and of C++ cannot be traced, and tracing pymoo's largest runs takes minutes.
        peer_mib = peak_mib(partial(jobs[i], 0)) if peer is pymoo and population <= 1_000 else None
        what = f"{name}, {suite}, M={n_obj}, {generations} generations of {size:,}"
        quality = f"IGD {igd[0]:.3g} against {igd[i]:.3g}"
        yield Row(what, label, seconds[0], seconds[i], target, own_mib, peer_mib, quality)
