"""Controls for RVEA-WG's published figures: what does a generator score that never trains?

A tanh output lies in [-1, 1]. Taken as the design itself and clipped to the bounds, it stays near the origin,
which is optimal on LSMOP1. This writes their mean IGD, plain and shifted, to results/rvea-wg-paper.md.

    python benchmarks/origin_bias.py --n-obj 3 6 8 10 --runs 5
"""

import argparse
from dataclasses import dataclass

import numpy as np
from pages import write_table

import parsimo as ps
from parsimo.models import wgan
from parsimo.operators.genetic import polynomial_mutation
from parsimo.operators.lattice import default_population

PROBLEMS = ["lsmop1", "lsmop2", "lsmop3", "dtlz1", "dtlz2", "dtlz3", "dtlz4"]
GENERATIONS = 15


@dataclass(frozen=True)
class Untrained(ps.RVEAWG):
    """RVEA-WG whose generator keeps its first, random weights."""

    #: The upper bounds, if the output is to be clipped and not scaled. The lower bounds are all 0.
    clip_to: tuple[float, ...] | None = None

    def propose(self, state, run, n, rng):
        children = wgan.sample(state.gan, self.size(run), rng)
        if self.clip_to:
            children = (2 * children - 1) / self.clip_to
        return ps.Proposal(polynomial_mutation(children, rng))


def scores(problem, runs):
    """The IGD of the origin alone, of the clipped generator and of the scaled one."""
    front, budget = problem.reference_front(), GENERATIONS * default_population(problem.n_obj)
    yield ps.igd(problem.evaluate(np.zeros(problem.n_var)).F, front)
    for control in Untrained(clip_to=tuple(problem.bounds[:, 1])), Untrained():
        results = (
            ps.minimize(problem, budget=budget, algorithm=control, seed=seed, study=None, progress=False)
            for seed in range(runs)
        )
        yield np.mean([ps.igd(result.population.F, front) for result in results])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", nargs="+", default=PROBLEMS, choices=PROBLEMS)
    parser.add_argument("--n-obj", nargs="+", type=int, default=[3, 6, 8, 10])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    rows = [["Problem", "The origin alone", "Untrained, clipped", "Untrained, scaled"]]
    for shifted in False, True:
        for name in options.problems:
            for n_obj in options.n_obj:
                problem = ps.get_problem(name, n_obj=n_obj, shifted=shifted)
                rows.append([problem.name, *(f"{score:.3g}" for score in scores(problem, options.runs))])
                print(*rows[-1], sep=" | ", flush=True)
    write_table("rvea-wg-paper.md", "origin-bias", rows)


if __name__ == "__main__":
    main()
