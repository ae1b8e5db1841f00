"""Stored runs as tables. `runs[case name, method]` is a list with a record for each seed."""

import numpy as np


def needed(runs):
    """The median count of evaluations to reach the target; infinite if the median run does not."""
    return np.median([run["gains"][-1][0] if run["reached"] else np.inf for run in runs])


def best(run):
    return run["gains"][-1][1] if run["gains"] else np.inf


def own_milliseconds(runs):
    return 1e3 * sum(run["own_seconds"] for run in runs) / sum(run["evaluations"] for run in runs)


def methods_of(cases, runs):
    """Those with a run on every case, `auto` first."""
    methods = {method for _, method in runs if all((case.name, method) in runs for case in cases)}
    return sorted(methods, key=lambda method: (not method.startswith("auto"), method))


def _seeds(cases, method, runs):
    return min(len(runs[case.name, method]) for case in cases)


def _time(cases, method, runs):
    times = [own_milliseconds(runs[case.name, method]) for case in cases]
    return f"{np.median(times):.3g} ({max(times):.3g})"


def by_suite(suites, runs):
    """For each method, the cases whose target it reaches within the budget, and within half of it."""
    cases = [case for suite in suites.values() for case in suite]
    parts = suites | {"All": cases}
    parts |= {
        title: [case for suite in suites.values() for case in suite[first::2]]
        for first, title in enumerate(["Developed on", "Held out"])
    }
    rows = [["Method", "Seeds", *(f"{name} ({len(part)})" for name, part in parts.items()), "Own ms (worst)"]]
    for method in methods_of(cases, runs):
        shares = [[needed(runs[case.name, method]) / case.budget for case in part] for part in parts.values()]
        counts = [f"{sum(np.less_equal(part, 1))} / {sum(np.less_equal(part, 0.5))}" for part in shares]
        rows.append([method, _seeds(cases, method, runs), *counts, _time(cases, method, runs)])
    return rows


def _cell(runs):
    count = needed(runs)
    return f"{count:.0f}" if count < np.inf else f"({np.median([best(run) for run in runs]):.5g})"


def by_case(title, cases, runs, methods):
    """Median evaluations to the target; in brackets, the median best value where that was not reached."""
    rows = [[title, "Budget", *methods]]
    rows += [
        [case.name, case.budget, *(_cell(runs[case.name, method]) for method in methods)] for case in cases
    ]
    rows.append(["Seeds", "", *(_seeds(cases, method, runs) for method in methods)])
    if len(cases) == 1:
        values = [", ".join(f"{best(run):.5g}" for run in runs[cases[0].name, method]) for method in methods]
        rows.append(["Best of each seed", "", *values])
    else:
        counts = np.array([[needed(runs[case.name, method]) for case in cases] for method in methods])
        budgets = np.array([case.budget for case in cases])
        ratios = np.exp(np.log(np.minimum(counts[0], budgets) / np.minimum(counts, budgets)).mean(axis=1))
        halves = [f"{sum(row <= budgets)} / {sum(row <= budgets / 2)}" for row in counts]
        rows.append(["Reached / in half the budget", "", *halves])
        label = f"Evaluations of {methods[0]} over these: geometric mean, a miss as the budget"
        rows.append([label, "", *(f"{ratio:.2f}" for ratio in ratios)])
    return [*rows, ["Own ms an evaluation (worst)", "", *(_time(cases, method, runs) for method in methods)]]


def side_by_side(cases, runs, peer):
    """`auto` and a slow peer, on the cases that both have run."""
    rows = [["Case", "auto", peer, "Own ms of auto", f"Own ms of {peer}", "Ratio"]]
    for case in cases:
        if all(pair := [runs.get((case.name, method)) for method in ("auto", peer)]):
            ours, theirs = map(own_milliseconds, pair)
            rows.append(
                [case.name, *map(_cell, pair), f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.0f}"]
            )
    return rows
