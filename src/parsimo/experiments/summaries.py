"""The runs of each algorithm on each problem, summed up and tested against the baseline."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from parsimo.algorithms import label
from parsimo.core.arrays import Floats

from . import statistics
from .grid import Case, Grid, Method, budget_for
from .store import Finished

Runs = Mapping[tuple[Case, Method], Sequence[Finished]]


class Summary(NamedTuple):
    """One line of the CSV. `mean` and `std` are of the feasible runs; NaN stands for no value."""

    problem: str
    algorithm: str
    measure: str
    evaluations: int
    runs: int
    feasible_runs: int
    mean: float
    std: float
    median: float
    iqr: float
    p_value: float
    #: + where it beats the baseline, - where it loses, ~ where the test cannot tell.
    verdict: str
    rank: float
    cpu_seconds: float
    published: float | str | None


def course(case: Case, run: Finished, counts: ArrayLike) -> Floats:
    """The run's curve at these numbers of evaluations, with lower better and inf before it starts."""
    values = np.append(np.inf, case.measure.sign * np.array(run.score.values))
    return np.asarray(values[np.searchsorted(run.score.counts, counts, side="right")])


def reading(case: Case, run: Finished, count: int) -> float:
    if count < case.budget:
        return float(course(case, run, count))
    return np.inf if run.score.final is None else case.measure.sign * run.score.final


def readable(case: Case, count: int | None) -> bool:
    """None stands for the end of the run."""
    return count is None or count == case.budget or (count < case.budget and case.measure.anytime)


def summarize(grid: Grid, runs: Runs, case: Case, count: int | None, holm: bool) -> dict[Method, Summary]:
    """One row of a table. Holm's correction covers the row's comparisons with the baseline."""
    count, sign = count or case.budget, case.measure.sign
    samples = {
        method: np.array([reading(case, run, count) for run in runs[case, method]])
        for method in grid.methods
        if runs.get((case, method))
    }
    rivals = [method for method in samples if method is not grid.baseline and grid.baseline in samples]
    tests = {method: statistics.rank_sum(samples[method], samples[grid.baseline]) for method in rivals}
    raw = [p_value for p_value, _ in tests.values()]
    p_values = dict(zip(rivals, statistics.holm(raw).tolist() if holm else raw, strict=True))

    row = {}
    for (method, sample), rank in zip(samples.items(), statistics.ranks(list(samples.values())), strict=True):
        feasible = sign * sample[np.isfinite(sample)]
        low, median, high = (q if q < np.inf else np.nan for q in statistics.quartiles(sample).tolist())
        row[method] = Summary(
            problem=case.name,
            algorithm=method.name,
            measure=case.measure.title,
            evaluations=count,
            runs=len(sample),
            feasible_runs=len(feasible),
            mean=float(feasible.mean()) if len(feasible) else np.nan,
            std=float(feasible.std(ddof=1)) if len(feasible) > 1 else np.nan,
            median=sign * median,
            iqr=high - low,
            p_value=p_values.get(method, np.nan),
            verdict=statistics.verdict(p_values[method], tests[method][1]) if method in tests else "",
            rank=float(rank),
            cpu_seconds=float(np.mean([run.cpu_seconds for run in runs[case, method]])),
            published=_published(grid, case, method, count),
        )
    return row


def _published(grid: Grid, case: Case, method: Method, count: int) -> float | str | None:
    """A figure stands only beside the same problem, settings and number of evaluations."""
    table = grid.published
    if not table or case.name not in table["values"] or count != budget_for(table, case.problem.n_obj):
        return None
    figures = dict(zip(map(label, table["algorithms"]), table["values"][case.name], strict=True))
    figure: float | str | None = figures.get(method.identity, figures.get(method.name))
    return figure
