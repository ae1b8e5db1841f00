"""Measures `auto` with several objectives: python benchmarks/many SUITE... [--results FILE].

Each run is added to the results file as it ends, so an interrupted suite goes on where it stopped.
"""

import argparse
import json
import time
from functools import cache
from pathlib import Path

import cases
import numpy as np
from solvers import solve

from parsimo.algorithms.auto.pareto.front import Normalizer, representatives

PEERS = ("pymoo-nsga2", "pymoo-nsga3", "pymoo-rvea")
TIE, NEAR_FLOOR = 1.03, 1.05


def picked(F):
    """The population that `auto` would pick from these evaluations."""
    return F[representatives(F, Normalizer.of(F))]


def measure(case, solver, seed):
    problem = case.problem(seed)
    began = time.process_time()
    population, history = solve(solver, problem, case.evaluations(), seed)
    seconds = time.process_time() - began
    halfway = history[: len(history) // 2]
    if case.by_volume():
        scored = {"all": history, "stopped": halfway}
    elif solver == "auto":
        scored = {"population": population, "stopped": picked(halfway)}
    else:
        scored = {"population": population, "picked": picked(history)}
    return {name: case.score(problem, F) for name, F in scored.items()} | {"seconds": seconds}


class Results:
    def __init__(self, path, peer_seeds):
        self._path, self._peer_seeds = path, peer_seeds
        self._runs = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}

    def values(self, case, solver="auto", what="population", seeds=None):
        usual = self._peer_seeds if solver != "auto" else 3 if case.n_obj >= 8 else 5
        return [self._run(case, solver, seed)[what] for seed in range(seeds or usual)]

    def mean(self, *arguments, **options):
        return float(np.mean(self.values(*arguments, **options)))

    def best_peer(self, case, what="population"):
        return min(self.mean(case, peer, what) for peer in PEERS)

    def _run(self, case, solver, seed):
        key = f"{case.label()} M={case.n_obj} budget={case.evaluations()} {solver} seed={seed}"
        if key not in self._runs:
            self._runs[key] = measure(case, solver, seed)
            with self._path.open("a") as file:
                print(json.dumps([key, self._runs[key]]), file=file)
        return self._runs[key]


def row(*cells, digits=3):
    texts = [
        np.format_float_positional(c, digits, fractional=False, trim="-") if isinstance(c, float) else str(c)
        for c in cells
    ]
    print("|", " | ".join(texts).replace("inf", "-"), "|", flush=True)


def heading(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def paper(results):
    heading(
        "Problem",
        "M",
        "Floor",
        "Paper",
        "Peer",
        "Peer, picked",
        "`auto`",
        "Half the budget",
        "Stopped halfway",
    )
    floor, counts = cache(cases.Case.floor), []
    for case in cases.PAPER:
        least, ours, peer = floor(case._replace(variant="plain")), results.mean(case), results.best_peer(case)
        half = results.mean(case._replace(budget=case.evaluations() // 2))
        same_pick, stopped = results.best_peer(case, "picked"), results.mean(case, what="stopped")
        row(case.label(), case.n_obj, least, float(case.published()), peer, same_pick, ours, half, stopped)
        limits = [
            TIE * min(peer, case.published()),
            TIE * same_pick,
            NEAR_FLOOR * least,
            TIE * peer,
            TIE * peer,
        ]
        counts.append(np.array([ours, ours, ours, half, stopped]) <= limits)
    print(
        "\nOf {}: no worse than paper and peers in {}, than the picked peers in {}; near the floor in {}; "
        "no worse than the peers with half the budget in {}, and stopped halfway in {}.".format(
            len(counts), *np.sum(counts, axis=0)
        )
    )


def beyond(results):
    heading("Problem", "M", "Peer", "Peer, picked", "`auto`")
    for case in cases.BEYOND:
        row(
            case.label(),
            case.n_obj,
            results.best_peer(case),
            results.best_peer(case, "picked"),
            results.mean(case),
        )
    wins = sum(results.mean(case) < results.best_peer(case) for case in cases.BEYOND)
    print(f"\nBetter than the best peer in {wins} of {len(cases.BEYOND)}.")


def constrained(results):
    heading("Problem", "Budget", "SAMO-COBRA", "`auto`", "Worst seed", "CPU seconds")
    for case in cases.CONSTRAINED:
        values, seconds = results.values(case, what="all"), round(results.mean(case, what="seconds"), 1)
        published = float(cases.SAMO_COBRA[case.name][1])
        row(case.name, case.budget, published, float(np.mean(values)), min(values), seconds, digits=6)


def small(results):
    heading(
        "Problem", "M", "Budget", "NSGA-II", "Optuna TPE", "`auto`", "`auto`, stopped halfway", "CPU seconds"
    )
    for case in cases.SMALL + cases.OPAMP:
        peers = [results.mean(case, peer, "all") for peer in ("pymoo-nsga2", "optuna-tpe")]
        seeds = 5 if case in cases.OPAMP else 3
        ours = [results.mean(case, what=what, seeds=seeds) for what in ("all", "stopped", "seconds")]
        row(case.name, case.n_obj, case.budget, *peers, *ours)


def large(results):
    heading("Problem", "M", "Budget", "pymoo RVEA", "`auto`", "CPU ms an evaluation")
    for case in cases.LARGE:
        seeds = 1 if case.budget else 3
        ours, seconds = (results.mean(case, what=what, seeds=seeds) for what in ("population", "seconds"))
        peer = results.mean(case, "pymoo-rvea", seeds=seeds)
        row(case.label(), case.n_obj, case.evaluations(), peer, ours, 1000 * seconds / case.evaluations())


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (paper, beyond, constrained, small, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=suites)
    parser.add_argument("--results", type=Path, default=Path("parsimo-bench/many.jsonl"))
    parser.add_argument("--peer-seeds", type=int, default=3, help="the runs of each peer on each case")
    arguments = parser.parse_args()
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    for name in arguments.suites:
        suites[name](Results(arguments.results, arguments.peer_seeds))
