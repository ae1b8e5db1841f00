"""Whole runs of NSGA-II and RVEA beside pymoo, EvoX and pygmo, on DTLZ2 and LSMOP1 with 3 and 10 objectives.

Every library calls the same vectorized objective and keeps its own default operators. The table gives
ranges, and each case goes to the standard error.
"""

import sys
from functools import partial
from itertools import product

import numpy as np
from measure import forked
from table import Row, span

import parsimo as ps
from parsimo.algorithms import get_algorithm
from parsimo.operators.genetic import offspring
from parsimo.operators.lattice import lattice, lattice_size
from parsimo.operators.pareto import crowded_survivors

#: The peers take seconds for one generation of the largest population.
GENERATIONS = {100: 50, 1_000: 8, 10_000: 3}
SEEDS = range(5)
#: The CPU seconds after which a peer is ended.
LIMIT = 12
#: IGD is taken on every fifth reference point, or scoring would take longer than running.
FRONT_STRIDE = 5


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


def operators(name, problem, size, generations, seed):
    """Our NSGA-II with no study around it: nothing is recorded, and no repeat or bad value is looked for."""
    rng, (low, high) = np.random.default_rng(seed), problem.bounds.T
    children, X, F = (
        rng.random((size, problem.n_var)),
        np.empty((0, problem.n_var)),
        np.empty((0, problem.n_obj)),
    )
    for _ in range(generations):
        X, F = (
            np.concatenate([children, X]),
            np.concatenate([problem.function(low + children * (high - low)), F]),
        )
        kept = crowded_survivors(F, None, size)
        X, F = X[kept], F[kept]
        children = offspring(X, rng.integers(size, size=(2, size)).min(axis=0), rng)
    return F


#: The label, the target and the methods of each peer.
PEERS = {
    pymoo: ("pymoo, compiled", 5, ["nsga2", "rvea"]),
    evox: ("EvoX on CPU, eager", 2, ["nsga2", "rvea"]),
    pygmo: ("pygmo", 2, ["nsga2"]),
}
METHODS = {"nsga2": "NSGA-II", "rvea": "RVEA"}


def rows():
    for library in ours, *PEERS:  # the forks then have nothing to import
        _warm_up(library, "nsga2", ps.get_problem("dtlz2"))
    for population, generations in GENERATIONS.items():
        cases = {peer: [] for peer in PEERS}
        for name, suite, n_obj in product(METHODS, ["dtlz2", "lsmop1"], [3, 10]):
            problem = ps.get_problem(suite, n_obj=n_obj)
            own = _timed(ours, name, problem, population)
            for peer in (peer for peer in PEERS if name in PEERS[peer][2]):
                cases[peer].append((own, _timed(peer, name, problem, population)))
                _log(_row(f"{name}, {problem.definition.name}, {population}", peer, cases[peer][-1:]))
        for peer, (*_, names) in PEERS.items():
            methods = " and ".join(METHODS[name] for name in names)
            yield _row(f"{methods}, {generations} generations of {population:,}", peer, cases[peer])
    yield _without_a_study()


def _without_a_study():
    """What the smallest case, which misses its target, would reach with no study at all."""
    problem = ps.get_problem("dtlz2", n_obj=3)
    case = tuple(_timed(library, "nsga2", problem, 100) for library in (operators, pygmo))
    return _row("NSGA-II's operators alone, DTLZ2, M = 3, population 100", pygmo, [case])._replace(
        target=None
    )


def _warm_up(library, name, problem):
    library(name, problem, 20, 2, seed=0)


def _timed(library, name, problem, population):
    """Its value is the mean IGD."""
    # Some peers cut RVEA's population to the lattice, so all get that size.
    size = population if name == "nsga2" else lattice_size(problem.n_obj, population)
    jobs = [partial(library, name, problem, size, GENERATIONS[population], seed) for seed in SEEDS]
    timing = forked(partial(_warm_up, library, name, problem), *jobs, limit=LIMIT)
    front = problem.reference_front()[::FRONT_STRIDE]
    return timing._replace(
        value=np.mean([ps.igd(F, front) for F in timing.value]) if timing.finished else None
    )


def _row(what, peer, cases):
    label, target, _ = PEERS[peer]
    ratios = [(own.value / other.value, True) for own, other in cases if other.finished]
    notes = [f"IGD {span(ratios, '{:.2f}'.format)} of the peer's"] if ratios else []
    if ended := len(cases) - len(ratios):
        notes.append(f"the peer was ended after {LIMIT} s in {ended} of {len(cases)}")
    return Row(what, label, cases, target, "; ".join(notes))


def _log(row):
    print(*row.cells(), sep=" | ", file=sys.stderr, flush=True)
