"""Lays summaries out as the papers do: a table of problems for each size, and totals over all of them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .grid import Case, Grid, Method
from .summaries import Summary, readable

Row = dict[Method, Summary]
#: Gives the row of a case at a number of evaluations, or at its end for None.
Rows = Callable[[Case, int | None], Row]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    footer: list[list[str]]
    #: The (row, column) of the best entry for each problem.
    best: set[tuple[int, int]]


def lay_out(grid: Grid, row_of: Rows, at: int | None, median: bool) -> Iterator[Table]:
    groups: dict[tuple[str, str], list[Case]] = {}
    for case in grid.cases:
        if readable(case, at) and row_of(case, at):
            groups.setdefault((case.group, case.measure.title), []).append(case)
    for (group, _), cases in groups.items():
        yield _problem_table(grid, group, [row_of(case, at) for case in cases], median)

    shown = [case for cases in groups.values() for case in cases]
    parts = {group: [case for case in shown if case.group == group] for group, _ in groups if group}
    if list(parts.values()) != [shown]:
        parts["all"] = shown
    totals = []
    for name, cases in parts.items():
        budgets = {case.budget for case in cases}
        for count in (*(count for count in grid.read_at if budgets != {count}), None):
            rows = [row_of(case, count) for case in cases if readable(case, count)]
            if rows:
                cells = zip(_totals(grid, grid.methods, rows), _ranks(grid.methods, rows), strict=True)
                totals.append(
                    [name, _evaluations(rows), *(f"{t} ({r})".strip() if r else t for t, r in cells)]
                )
    if len(totals) > 1 and len(grid.methods) > 1:
        header = ["Problems", "Evaluations", *(method.name for method in grid.methods)]
        yield Table(f"Totals against {grid.baseline.name}: +/-/~ (average rank)", header, totals, [], set())


def _problem_table(grid: Grid, group: str, rows: list[Row], median: bool) -> Table:
    methods = [method for method in grid.methods if any(method in row for row in rows)]
    summaries = [summary for row in rows for summary in row.values()]
    fewest, most = min(s.runs for s in summaries), max(s.runs for s in summaries)
    statistic = "median (interquartile range)" if median else "mean (standard deviation)"
    title = (
        f"{f'{group}: ' if group else ''}{summaries[0].measure} after {_evaluations(rows)} evaluations; "
        f"{statistic} of {_span(fewest, most)} run{'s' * (most > 1)}"
    )
    table = Table(
        title[0].upper() + title[1:], ["Problem", *(method.name for method in methods)], [], [], set()
    )
    for row in rows:
        first, last = min(s.rank for s in row.values()), max(s.rank for s in row.values())
        for column, method in enumerate(methods, 1):
            if method in row and row[method].rank == first < last:
                table.best.add((len(table.rows), column))
        cells = [_cell(row[method], median, most) if method in row else "" for method in methods]
        table.rows.append([next(iter(row.values())).problem, *cells])
        figures = [row[method].published if method in row else None for method in methods]
        if any(figure is not None for figure in figures):
            table.rows.append(
                ["published", *(f"{f:.4g}" if isinstance(f, float) else f or "" for f in figures)]
            )
    if len(methods) > 1:
        table.footer.append(["Total +/-/~", *_totals(grid, methods, rows)])
        table.footer.append(["Average rank", *_ranks(methods, rows)])
    return table


def _cell(summary: Summary, median: bool, usual_runs: int) -> str:
    """A mean of the feasible runs alone would flatter, so it gives way to their count."""
    centre, spread = (summary.median, summary.iqr) if median else (summary.mean, summary.std)
    complete = summary.feasible_runs == summary.runs
    parts = []
    if complete or (median and np.isfinite(centre)):
        parts = [f"{centre:.4g}", f"({spread:.2g})" if np.isfinite(spread) else ""]
    if not complete:
        parts.append(f"{summary.feasible_runs}/{summary.runs} feasible")
    elif summary.runs != usual_runs:
        parts.append(f"n={summary.runs}")
    return " ".join(filter(None, [*parts, summary.verdict]))


def _totals(grid: Grid, methods: Sequence[Method], rows: list[Row]) -> Iterator[str]:
    for method in methods:
        count = Counter(row[method].verdict for row in rows if method in row and row[method].verdict)
        yield (
            "/".join(str(count[verdict]) for verdict in "+-~")
            if count
            else "baseline" * (method is grid.baseline)
        )


def _ranks(methods: Sequence[Method], rows: list[Row]) -> Iterator[str]:
    """Over the problems that every algorithm has runs on: ranks among fewer are not comparable."""
    present = {method for row in rows for method in row}
    full = [row for row in rows if len(row) == len(present)]
    for method in methods:
        yield f"{np.mean([row[method].rank for row in full]):.2f}" if full and method in present else ""


def _evaluations(rows: list[Row]) -> str:
    counts = [summary.evaluations for row in rows for summary in row.values()]
    return _span(min(counts), max(counts))


def _span(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
