"""Measures `auto` under noise and over scenarios: python benchmarks/runs [noise] [others] [corners] [many].

Each result is added to the file of --results as it ends, so an interrupted command goes on where it stopped.
"""

import argparse
import heapq
import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from noisy import OTHERS, SLIGHT, STANDARD

import parsimo as ps
from parsimo.cli.study_file import read_study

sys.path.append(str(Path(__file__).parents[1]))
from pages import write_table
from reference import reference_rows

PAGE = "runs.md"
CORNERS = Path(__file__).parents[2] / "examples/opamp/opamp-corners.toml"
#: On the simulated clock, a run takes between these seconds.
SECONDS = 1, 3


def optimize(problem, budget, seed, workers=1):
    """The result, our CPU milliseconds a run, and the workers' busy share until the last run starts.

    The runs take their time on a simulated clock, to which the CPU time of `ask` and `tell` is added.
    """
    study, rng = ps.Study(problem, budget, seed=seed, study=None), np.random.default_rng(seed)
    running, spans, now, own = [], [], 0.0, 0.0

    def timed(call, *arguments):
        nonlocal now, own
        began = time.process_time()
        returned = call(*arguments)
        now, own = now + time.process_time() - began, own + time.process_time() - began
        return returned

    while True:
        for trial in timed(study.ask, workers - len(running)):
            spans.append((now, now + rng.uniform(*SECONDS)))
            heapq.heappush(running, (spans[-1][1], trial.id, trial))
        if not running:
            break
        now = max(now, running[0][0])
        while running and running[0][0] <= now:
            trial = heapq.heappop(running)[2]
            outputs = problem.function(**trial) if problem.by_name else problem.function(trial.x, trial.seed)
            timed(study.tell, trial, outputs)
    (starts, ends), result = np.transpose(spans), study.result()
    busy = (ends.clip(max=starts[-1]) - starts).sum() / (workers * starts[-1])
    timed(lambda: result.answer)
    return result, {"ms": 1e3 * own / len(spans), "busy": busy}


def under_noise(case, share, seed, workers):
    result, cost = optimize(case.problem(), int(share * case.budget), seed, workers)
    answer = result.answer
    truth, errors = np.array(case.truth(answer.X[0])), np.append(answer.F_error, answer.excess_error)
    return cost | {
        "regret": truth[0] - case.least,
        "met": result.feasible,
        "holds": bool((truth[1:] <= 0).all()),
        "covered": np.mean(abs(np.append(answer.F, answer.G) - truth) <= 2 * errors),
    }


def in_corners(budget, seed, workers):
    result, cost = optimize(read_study(CORNERS).problem, budget, seed, workers)
    return cost | {"power": result.best["power"] if result.feasible else np.inf}


def in_many_scenarios(seed):
    """The parabola of least area that lies above tan(t) at 1,000 points."""
    problem = ps.Problem(
        lambda x, t: {"area": x @ [1, 1 / 2, 1 / 3], "gap": np.polyval(x[::-1], t) - np.tan(t)},
        {"x": ps.Real(-1, 3, size=3)},
        minimize="area",
        constraints="gap >= 0",
        scenarios={"t": np.linspace(0, 1, 1000)},
    )
    result, cost = optimize(problem, 2500, seed)
    return cost | {"area": result.best["area"] if result.feasible else np.inf}


class Results:
    def __init__(self, path, stored_only=False):
        self._path, self._stored_only = path, stored_only
        self._known = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}

    def columns(self, name, seeds, measure):
        """One array for each field. With `stored_only` they may be short, or absent."""
        keys = [f"{name} seed={seed}" for seed in range(seeds)]
        for seed, key in enumerate(keys):
            if key not in self._known and not self._stored_only:
                self._known[key] = measure(seed)
                with self._path.open("a") as file:
                    print(json.dumps([key, self._known[key]]), file=file)
        rows = [self._known[key] for key in keys if key in self._known]
        return {field: np.array([row[field] for row in rows]) for field in (rows[0] if rows else ())}

    def noisy(self, name, case, seeds, share=1, workers=1):
        label = f"{name} share={share} workers={workers}"
        return self.columns(label, seeds, lambda seed: under_noise(case, share, seed, workers))


HONESTY = ['Says "met"', "Truly met", "Within 2 errors", "ms a run"]


def honesty(found):
    counts = [f"{found[field].sum()}/{len(found[field])}" for field in ("met", "holds")]
    return [*counts, f"{found['covered'].mean():.0%}", f"{found['ms'].mean():.0f}"]


def noise(results):
    baseline = {row["case"]: float(row["baseline_regret"]) for row in reference_rows("peers_noisy.csv")}
    rows = [["Problem", "Runs", "Workers", "BoTorch", "`auto`", "Ratio", "Busy", *HONESTY]]
    for share, workers in ((1, 1), (0.5, 1), (1, 8)):
        ratios = []
        for name, case in STANDARD.items():
            if found := results.noisy(name, case, 11, share, workers):
                ratios.append((regret := np.median(found["regret"])) / baseline[name])
                figures = f"{regret:.3g}", f"{ratios[-1]:.2f}", f"{found['busy'].mean():.1%}"
                rows.append(
                    [name, int(share * case.budget), workers, baseline[name], *figures, *honesty(found)]
                )
        if len(ratios) == len(STANDARD):
            rows.append(
                ["Geometric mean", "", workers, "", "", f"{np.exp(np.log(ratios).mean()):.2f}", *[""] * 5]
            )
    return rows


def others(results):
    from inventory import Inventory

    rows = [["Problem", "Runs", "Regret", *HONESTY]]
    for name, case in ({"inventory": Inventory()} | OTHERS | SLIGHT).items():
        if found := results.noisy(name, case, 20 if name in ("inventory", "beam") else 5):
            rows.append([name, case.budget, f"{np.median(found['regret']):.3g}", *honesty(found)])
    return rows


def corners(results):
    rows = [["Runs", "Workers", "Median, mW", "Each seed", "Busy", "ms a run"]]
    for budget, workers in ((720, 1), (720, 8), (400, 1)):
        if found := results.columns(
            f"corners budget={budget} workers={workers}", 5, partial(in_corners, budget, workers=workers)
        ):
            each = ", ".join(f"{power:.4f}" for power in found["power"])
            costs = f"{found['busy'].mean():.1%}", f"{found['ms'].mean():.0f}"
            rows.append([budget, workers, f"{np.median(found['power']):.4f}", each, *costs])
    return rows


def many(results):
    rows = [["Scenarios", "Runs", "Least", "Each seed", "ms a run"]]
    if found := results.columns("many", 3, in_many_scenarios):
        each = ", ".join(f"{area:.5f}" for area in found["area"])
        rows.append([1000, 2500, 0.64904, each, f"{found['ms'].mean():.1f}"])
    return rows


SUITES = {suite.__name__: suite for suite in (noise, others, corners, many)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    parser.add_argument("--results", type=Path, default=Path("runs-results.jsonl"))
    parser.add_argument("--stored-only", action="store_true", help="make the tables of what that file holds")
    arguments = parser.parse_args()
    for name in arguments.suites:
        write_table(PAGE, name, table := SUITES[name](Results(arguments.results, arguments.stored_only)))
        print(*(" | ".join(map(str, row)) for row in table), sep="\n", flush=True)
