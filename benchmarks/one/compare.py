"""`auto` beside its peers on one objective, at equal counts of distinct evaluations.

    python benchmarks/one/compare.py engineering g --methods auto cobyqa --seeds 5

A method is a peer, one of our algorithms, "auto*8" for 8 workers, or "auto-sweep" for an ablation.
Each run stops at its target and is appended to the results file, so an interrupted comparison resumes.
"""

import argparse
import json
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from ablations import without
from cases import GROUPS
from peers import PEERS, run_peer

import parsimo as ps


def feasible_values(history):
    return np.where(history.feasible, history.F[:, 0], np.inf)


def run_with_workers(problem, case, workers, seed):
    """Evaluations that all take equally long, so that each result arrives `workers` proposals late."""
    study = ps.Study(problem, case.budget, seed=seed, study=None)
    definition, running, values = problem.definition, study.ask(workers), []
    while running and not (values and values[-1] <= case.target):
        trial = running.pop(0)
        Y = problem.simulate(trial.x[None]).Y
        outputs = definition.values(trial.x[None], Y)
        values.append(outputs.F[0, 0] if definition.feasible(outputs)[0] else np.inf)
        study.tell(trial, dict(zip(definition.outputs, Y[0], strict=True)))
        running += study.ask(1)
    return np.array(values)


def run(method, case, seed):
    problem = case.build(seed) if case.varies else case.build()
    if method in PEERS:
        return run_peer(method, problem, case.budget, case.target, seed)
    if method.startswith("auto*"):
        return run_with_workers(problem, case, int(method.removeprefix("auto*")), seed)
    algorithm, ablation = (
        ("auto", without(method[5:])) if method.startswith("auto-") else (method, nullcontext())
    )
    options = {"study": None, "progress": False, "target": case.target, "give_up_after": case.budget}
    with ablation:
        return feasible_values(ps.minimize(problem, case.budget, algorithm, seed, **options).history)


def record(method, case, seed):
    """The run's improvements, as pairs of an evaluation count and a value."""
    began = time.process_time()
    values = run(method, case, seed)
    best = np.minimum.accumulate(values)
    gains = np.flatnonzero(best < np.append(np.inf, best[:-1]))
    return {
        "case": case.name,
        "method": method,
        "seed": seed,
        "evaluations": len(values),
        "seconds": time.process_time() - began,
        "gains": [(int(row) + 1, float(best[row])) for row in gains],
    }


def needed(runs, target):
    """The median count of evaluations to reach the target; infinite if the median run does not."""
    return np.median([min((n for n, value in r["gains"] if value <= target), default=np.inf) for r in runs])


def best_at(runs, count):
    return np.median([min((value for n, value in r["gains"] if n <= count), default=np.inf) for r in runs])


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def print_tables(cases, methods, runs, checkpoints):
    counts = {m: np.array([needed(runs[case.name, m], case.target) for case in cases]) for m in methods}
    print("Median evaluations to the target; in brackets, the median best value if it was not reached.\n")
    print_row("Problem", *methods)
    print_row(*["---"] * (len(methods) + 1))
    for row, case in enumerate(cases):
        misses = {m: f"({best_at(runs[case.name, m], case.budget):.5g})" for m in methods}
        print_row(
            case.name, *(f"{counts[m][row]:.0f}" if counts[m][row] < np.inf else misses[m] for m in methods)
        )
    print_row("Reached", *(np.isfinite(counts[m]).sum() for m in methods))
    singles = {m: [needed([r], case.target) for case in cases for r in runs[case.name, m]] for m in methods}
    print_row(
        "Single runs that reach it",
        *(f"{np.isfinite(singles[m]).sum()} of {len(singles[m])}" for m in methods),
    )
    for count in checkpoints:
        print_row(f"Reached within {count}", *((counts[m] <= count).sum() for m in methods))
    both = {m: np.isfinite(counts[methods[0]] + counts[m]) for m in methods}
    ratios = {m: counts[methods[0]][both[m]] / counts[m][both[m]] for m in methods}
    means = [f"{np.exp(np.log(ratios[m]).mean()):.2f}" if len(ratios[m]) else "" for m in methods]
    print_row(f"Evaluations of {methods[0]} over these, geometric mean where both reach it", *means)
    for count in checkpoints if len(cases) == 1 else ():
        print_row(f"Best at {count}", *(f"{best_at(runs[cases[0].name, m], count):.4g}" for m in methods))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="+", choices=GROUPS)
    parser.add_argument("--methods", nargs="+", default=["auto", *PEERS, "sapo"])
    parser.add_argument("--skip", nargs="+", default=[], help="problems to leave out")
    parser.add_argument("--only", nargs="+", help="the only problems to run, by their names' first word")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--at", type=int, nargs="*", default=[], help="evaluation counts to report as well")
    parser.add_argument("--results", type=Path, default=Path("parsimo-bench/one.jsonl"))
    options = parser.parse_args()

    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    stored = {
        (r["case"], r["method"], r["seed"]): r
        for r in map(json.loads, options.results.read_text().splitlines())
    }
    cases = [case for group in options.groups for case in GROUPS[group]() if case.name not in options.skip]
    cases = [case for case in cases if not options.only or case.name.split()[0] in options.only]
    runs = {}
    for seed in range(options.seeds):
        for method in options.methods:
            for case in cases:
                if (result := stored.get((case.name, method, seed))) is None:
                    result = record(method, case, seed)
                    with options.results.open("a") as file:
                        print(json.dumps(result), file=file)
                runs.setdefault((case.name, method), []).append(result)
    print_tables(cases, options.methods, runs, options.at)


if __name__ == "__main__":
    main()
