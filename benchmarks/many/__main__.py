"""Measures `auto` with several objectives, and writes benchmarks/results/auto-many.md.

python benchmarks/many [SUITE...]. Each run is added to a file as it ends, so a suite goes on where it stopped.
"""

import argparse
import json
import sys
import time
from functools import cache
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import cases
import numpy as np
import outside
import small
from pages import write_block, write_table
from solvers import ABLATIONS, solve
from threadpoolctl import threadpool_limits

from parsimo.algorithms.auto.pareto.front import Normalizer, representatives

PAGE, SEEDS = "auto-many.md", 3
PEERS = ("pymoo-nsga2", "pymoo-nsga3", "pymoo-rvea")
#: Shares within TIE of each other are equal. An IGD within NEAR_FLOOR times the floor is at it.
TIE, NEAR_FLOOR = 0.01, 1.05
#: Optuna's GP sampler takes minutes a run, so it gets one seed, and the cases with budgets up to this.
GP_BUDGET = 100


def measure(case, solver, seed):
    problem = case.problem(seed)
    began = time.process_time()
    population, history = solve(solver, problem, case.evaluations(), seed)
    milliseconds = 1000 * (time.process_time() - began) / case.evaluations()
    if case.by_volume():
        scored = {"score": history, "halfway": history[: len(history) // 2]}
    else:  # a peer is given the better of its own population and of auto's pick from all its evaluations
        scored = {"score": population, "picked": history[representatives(history, Normalizer.of(history))]}
    return {name: case.score(problem, F) for name, F in scored.items()} | {"ms": milliseconds}


class Results:
    def __init__(self, path, measuring=True):
        """Unless `measuring`, a run that the file lacks is left out."""
        self._path, self._measuring = path, measuring
        self._runs = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}

    def values(self, case, solver="auto", what="score", seeds=SEEDS):
        runs = [self._run(case, solver, seed) for seed in range(seeds)]
        return [run[what] for run in runs if run] or [np.nan]

    def median(self, *arguments, **options):
        return float(np.median(self.values(*arguments, **options)))

    def best_peer(self, case, seeds=SEEDS):
        return min(self.median(case, peer, what, seeds) for peer in PEERS for what in ("score", "picked"))

    def _run(self, case, solver, seed):
        key = f"{case.label()}, {case.evaluations()}, {solver}, {seed}"
        if key not in self._runs and self._measuring:
            self._runs[key] = measure(case, solver, seed)
            with self._path.open("a") as file:
                print(json.dumps([key, self._runs[key]]), file=file)
        return self._runs.get(key)


def table(name, headings, rows, summary=None, digits=3):
    def text(cell):
        if not isinstance(cell, float):
            return cell
        return (
            np.format_float_positional(cell, digits, fractional=False, trim="-") if np.isfinite(cell) else "-"
        )

    write_table(PAGE, name, [headings, *([text(cell) for cell in row] for row in rows)])
    if summary:
        write_block(PAGE, f"{name} summary", summary)
    print(summary or f"{name}: written", flush=True)


def fronts(results):
    rows = []
    for number, (name, target) in enumerate(outside.targets().items()):
        case = outside.Case(name)
        peers = [results.median(case, peer) for peer in ("pymoo-nsga2", "optuna-tpe")]
        gp, gp_ms = (
            results.median(case, "optuna-gp", what, 1) if target.budget <= GP_BUDGET else np.nan
            for what in ("score", "ms")
        )
        ours, halfway, ms = (results.median(case, what=what) for what in ("score", "halfway", "ms"))
        half = "held back" if number % 2 else "developed on"
        shares = np.round([*peers, gp, target.peer_share, ours, min(results.values(case)), halfway], 3)
        rows.append([name, half, target.budget, *shares.tolist(), ms, gp_ms])
    numbers = np.array([row[3:] for row in rows])
    best, (ours, _, halfway, ms, gp_ms) = np.nanmax(numbers[:, :4], axis=1), numbers[:, 4:].T
    summary = (
        f"The mean share is **{ours.mean():.3f}** against the best peer's {best.mean():.3f}: {ours[::2].mean():.3f} on "
        f"the half that was developed on, and {ours[1::2].mean():.3f} on the other. `auto` wins "
        f"{(ours > best + TIE).sum()} of {len(rows)} and loses {(ours < best - TIE).sum()}. Halfway it is already no "
        f"worse in {(halfway >= best - TIE).sum()}. It takes {np.median(ms):.1f} ms an evaluation in the median and "
        f"{ms.max():.0f} at most; Optuna's GP sampler takes {np.nanmin(gp_ms / ms):.0f} to "
        f"{np.nanmax(gp_ms / ms):.0f} times as long."
    )
    headings = [
        "Case",
        "Half",
        "Budget",
        "NSGA-II",
        "TPE",
        "Optuna GP",
        "Earlier best",
        "`auto`",
        "Worst seed",
    ]
    table("fronts", [*headings, "Halfway", "ms", "Optuna GP, ms"], rows, summary)


def violations(results):
    rows = []
    for name in [*outside.targets(), *small.NAMES]:
        if outside.Case(name).problem(0).n_ineq:
            plain, clipped = (results.median(outside.Case(name, kind)) for kind in (False, True))
            rows.append(
                [name, round(plain, 3), round(clipped, 3), f"{clipped / plain:.0%}" if plain else "-"]
            )
    table("violations", ["Case", "With values", "With violations", "Kept"], rows)


def ablation(results):
    solvers, rows = ["auto", *(f"auto without {part}" for part in ABLATIONS)], []
    for name in outside.targets():
        rows.append([name, *(round(results.median(outside.Case(name), s, seeds=1), 3) for s in solvers)])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    table("ablation", ["Case", "`auto`", *(f"Without {part}" for part in ABLATIONS)], rows)


def studies(results):
    rows = []
    for case in [*map(outside.Case, small.NAMES), *cases.OPAMP]:
        peers = [results.median(case, peer) for peer in ("pymoo-nsga2", "optuna-tpe")]
        ours = [results.median(case, what=what) for what in ("score", "halfway", "ms")]
        rows.append([case.name, case.evaluations(), *peers, *ours])
    table("studies", ["Problem", "Budget", "NSGA-II", "TPE", "`auto`", "Halfway", "ms"], rows)


def constrained(results):
    rows = [
        [
            case.name,
            case.budget,
            float(cases.SAMO_COBRA[case.name][1]),
            results.median(case),
            min(results.values(case)),
        ]
        for case in cases.CONSTRAINED
    ]
    table("constrained", ["Problem", "Budget", "SAMO-COBRA", "`auto`", "Worst seed"], rows, digits=6)


def paper(results):
    floor = cache(cases.Case.floor)
    rows = [
        [case.label(), floor(case._replace(variant="plain")), float(case.published()), results.median(case)]
        for case in cases.PAPER
    ]
    least, published, ours = np.array([row[1:] for row in rows]).T
    listed = np.isfinite(published)
    summary = (
        f"`auto` is within 5% of the floor in **{(ours <= NEAR_FLOOR * least).sum()} of {len(rows)}** cases, and no "
        f"worse than the paper in {(ours <= published)[listed].sum()} of {listed.sum()}."
    )
    table("paper", ["Problem", "Floor", "Paper", "`auto`"], rows, summary)


def structure(results):
    rows = []
    for kind in ("shifted", "turned 1", "turned 2", "turned 5", "rotated"):
        case = cases.Case("dtlz3", 3, kind)
        values = results.values(case, seeds=9)
        without = results.median(case, "auto without decomposition") if kind == "rotated" else np.nan
        rows.append([case.label(), float(np.median(values)), max(values), without])
    table("turned", ["Problem", "Median of 9", "Worst", "Without decomposition"], rows)
    rows = []
    for case in (cases.Case(name, 3, kind) for name in ("dtlz3", "lsmop1") for kind in ("plain", "shifted")):
        values = results.values(case, "auto on 64 workers")
        rows.append([case.label(), case.floor(), float(np.median(values)), max(values)])
    table("workers", ["Problem", "Floor", "Median", "Worst"], rows)


def beyond(results):
    rows = [
        [
            case.label(),
            case.evaluations(),
            results.best_peer(case, 1),
            *(results.median(case, "auto", what, 1) for what in ("score", "ms")),
        ]
        for case in cases.BEYOND
    ]
    summary = f"`auto` is ahead in {sum(row[3] < row[2] for row in rows)} of {len(rows)}."
    table("beyond", ["Problem", "Budget", "Best peer", "`auto`", "ms"], rows, summary)


if __name__ == "__main__":
    suites = {
        f.__name__: f for f in (fronts, violations, ablation, studies, constrained, paper, structure, beyond)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"by default all: {', '.join(suites)}")
    parser.add_argument("--results", type=Path, default=Path("parsimo-bench/many.jsonl"))
    parser.add_argument("--so-far", action="store_true", help="write the tables from the runs already made")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(suites):
        parser.error(f"There is no suite {unknown.pop()}. Choose from {', '.join(suites)}.")
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        for name in arguments.suites or suites:
            suites[name](Results(arguments.results, not arguments.so_far))
