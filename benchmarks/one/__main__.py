"""`auto` beside its peers on one objective, at equal counts of evaluations.

    python benchmarks/one --page
    python benchmarks/one fits g --methods auto dfo-ls --seeds 1

A method is one of our algorithms, a peer, "cobyqa+" for a peer that aims inside the limits as `auto` does,
"auto*8" for batches of 8, or an ablation such as "auto-Restart" or "auto-fitting.TURNING=0". Without --methods,
each group runs `auto` and its usual peers, and the outside cases also batches, ablations and Optuna's GP sampler.
Each run stops at its target and is appended to the results file, so the command resumes, and several can share it.
"""

import argparse
import json
import logging
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import tables
from ablations import strategies, without
from cases import GROUPS
from meter import Finished, Meter
from outside import SUITES
from pages import write_table
from peers import LENIENCE, PEERS, run_peer

import parsimo as ps

PAGE = "auto-one.md"
#: Optuna's GP sampler takes minutes for one run, so by default it gets these small cases, and one seed.
GP_CASES = ["cutest:HS38", "cutest:HS72", "bbob:8:5", "bbob:21:5", "global:Hartmann:6", "global:EggHolder:2"]


def is_ablation(method):
    return method.startswith("auto-")


def run_ours(method, meter, seed):
    name, _, batch = method.partition("*")
    with without(name.removeprefix("auto-")) if is_ablation(name) else nullcontext():
        algorithm = "auto" if is_ablation(name) else name
        study = ps.Study(meter.problem, meter.budget, algorithm, seed, study=None)
        while trials := study.ask(int(batch or 1)):
            for trial in trials:
                outcome, _ = meter.pay(trial.x)
                failed = outcome.failures[0].reason if outcome.failures else None
                study.tell(trial, meter.definition.layout.row(outcome.Y[0]), failed=failed)


def measure(case, method, seed):
    """One run, with its gains as pairs of an evaluation count and a value."""
    is_peer = method.removesuffix("+") in PEERS
    target = case.target() if callable(case.target) else case.target
    meter = Meter(case.build(), case.budget, target, LENIENCE if is_peer else case.lenience)
    began = time.process_time()
    with suppress(Finished):
        (run_peer if is_peer else run_ours)(method, meter, seed)
    own_seconds = time.process_time() - began - meter.simulator_seconds
    best = np.minimum.accumulate(meter.values)
    gains = np.flatnonzero(best < np.append(np.inf, best[:-1]))
    return {
        "case": case.name,
        "method": method,
        "seed": seed,
        "evaluations": len(best),
        "own_seconds": own_seconds,
        "reached": bool(len(gains) and best[-1] <= target),
        "gains": [(int(row) + 1, float(best[row])) for row in gains],
    }


def warm_up(method):
    """So that loading a method's libraries does not count as the time of its first case."""
    bowl = ps.Problem.from_function(lambda x: [x @ x, 0.3 - x[0]], [(-1, 2)] * 2, n_ineq=1)
    with suppress(Finished):
        (run_peer if method.removesuffix("+") in PEERS else run_ours)(method, Meter(bowl, 16, -np.inf, 0), 0)


def read(path):
    """A later run replaces an earlier one."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {(run["case"], run["method"], run["seed"]): run for run in map(json.loads, lines)}


def usual_methods(group, case, seed):
    methods = ["auto", *GROUPS[group].peers]
    if group in SUITES:
        methods += ["auto*8"]
    if group in SUITES and seed == 0:
        methods += [f"auto-{name}" for name in strategies()] + ["optuna-gp"] * (case.name in GP_CASES)
    return methods


def run_missing(groups, options):
    options.results.parent.mkdir(parents=True, exist_ok=True)
    warm = set()
    for seed in range(options.seeds):
        for group, case in ((group, case) for group, cases in groups.items() for case in cases):
            stored = {} if options.again else read(options.results)
            for method in options.methods or usual_methods(group, case, seed):
                if (case.name, method, seed) in stored:
                    continue
                if method not in warm:
                    warm_up(method)
                    warm.add(method)
                run = measure(case, method, seed)
                with options.results.open("a") as file:
                    print(json.dumps(run), file=file)


def all_tables(groups, runs):
    if suites := {name: cases for name, cases in groups.items() if name in SUITES}:
        cases = [case for suite in suites.values() for case in suite]
        yield (
            "outside",
            tables.by_suite(suites, {key: own for key, own in runs.items() if not is_ablation(key[1])}),
        )
        firsts = {key: own[:1] for key, own in runs.items() if key[1] == "auto" or is_ablation(key[1])}
        counts = {name: len(tables.methods_of(cases, firsts)) for name, cases in suites.items()}
        if ablated := {
            name: suites[name] for name, count in counts.items() if count == max(*counts.values(), 2)
        }:
            yield "ablation", tables.by_suite(ablated, firsts)
        yield "optuna-gp", tables.side_by_side(cases, runs, "optuna-gp")
    for name, cases in groups.items():
        methods = tables.methods_of(cases, runs)
        if methods := [method for method in methods if name not in SUITES or not is_ablation(method)]:
            yield name, tables.by_case(name, cases, runs, methods)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", help=f"outside, {', '.join(GROUPS)}; by default all")
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--only", nargs="+", help="the only cases to run, by the first word of their names")
    parser.add_argument(
        "--half", type=int, choices=(0, 1), help="every second case: 0 developed on, 1 held out"
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--again", action="store_true", help="replace stored runs, as after a change to auto")
    parser.add_argument("--stored-only", action="store_true", help="run nothing")
    parser.add_argument("--page", action="store_true", help=f"write the tables to results/{PAGE}")
    parser.add_argument("--results", type=Path, default=Path("parsimo-bench/one.jsonl"))
    options = parser.parse_args()
    logging.getLogger("parsimo").setLevel(logging.ERROR)

    names = [
        name for given in options.groups or GROUPS for name in (SUITES if given == "outside" else [given])
    ]
    for unknown in set(names) - GROUPS.keys():
        parser.error(f"{unknown} is no group")
    groups = {name: GROUPS[name].cases() for name in names}
    half = slice(None) if options.half is None else slice(options.half, None, 2)
    chosen = {
        name: [case for case in cases[half] if not options.only or case.name.split()[0] in options.only]
        for name, cases in groups.items()
    }
    if not options.stored_only:
        run_missing(chosen, options)

    runs = {}
    for (case, method, seed), run in sorted(read(options.results).items()):
        if seed < options.seeds:
            runs.setdefault((case, method), []).append(run)
    is_partial = options.only or options.half is not None
    for name, rows in all_tables({name: cases for name, cases in chosen.items() if cases}, runs):
        if is_partial and name in ("outside", "ablation"):  # the halves are those of whole suites
            rows = [row[:-3] + row[-1:] for row in rows]
        if len(rows) > 1:
            print(f"\n{name}:", *(f"| {' | '.join(map(str, row))} |" for row in rows), sep="\n")
            if options.page and not is_partial:
                write_table(PAGE, name, rows)


if __name__ == "__main__":
    main()
