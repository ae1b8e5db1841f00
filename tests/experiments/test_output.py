import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import cdist

import parsimo as ps
from parsimo.cli.bench import bench

ODD_NAME = r"=SUM(A1) <b>50%</b> a_b|c \input{x} [red]"


@dataclass(frozen=True)
class Band(ps.RandomSearch):
    """Samples only a tenth of the line, so that which band is better is known."""

    low: float = 0.0

    def initial(self, run, rng):
        return self.low + 0.1 * rng.random((run.budget, run.n_var))


def line(name, **goal):
    return ps.Problem(lambda x: {"y": x}, {"x": ps.Real(0, 1)}, name=name, **goal)


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    problems = [
        line("down", minimize="y"),
        line("up", maximize="y"),
        line(ODD_NAME, minimize="y", constraints="y <= 0.7"),
    ]
    algorithms = [Band(low=0.4), Band(low=0.1), Band(low=0.8)]
    folder = tmp_path_factory.mktemp("runs")
    return ps.bench(problems=problems, algorithms=algorithms, budget=10, read_at=3, runs=4, folder=folder)


def cells(table, start):
    [row] = [row for row in table.splitlines() if row.startswith(start)]
    return re.split(r"  +", row)[1:]


def test_verdicts_totals_and_ranks_follow_each_objectives_direction(comparison):
    table = comparison.table()
    assert [cell[-1] for cell in cells(table, "down")[1:]] == ["+", "-"]
    assert [cell[-1] for cell in cells(table, "up")[1:]] == ["-", "+"]
    assert cells(table, "=SUM")[2] == "0/4 feasible -"
    assert cells(table, "Total +") == ["baseline", "2/1/0", "1/2/0"]
    assert cells(table, "Average") == ["2.00", "1.67", "2.33"]


def test_holms_correction_can_take_a_verdict_back(comparison):
    assert [cell[-1] for cell in cells(comparison.table(holm=True), "down")[1:]] == ["~", "~"]


def test_the_summary_agrees_with_pandas_on_the_runs(comparison):
    keys = ["problem", "algorithm", "evaluations"]
    expected = comparison.to_frame().groupby(keys).score.agg(["mean", "std", "median", "count"])
    summary = comparison.summary().set_index(keys).sort_index()
    np.testing.assert_allclose(summary[["mean", "std", "median", "feasible_runs"]], expected)


def test_a_table_can_be_read_early_and_by_medians(comparison):
    early = comparison.summary(at=2).iloc[0]
    assert cells(comparison.table(at=2, median=True), "down")[0] == f"{early['median']:.4g} ({early.iqr:.2g})"
    with pytest.raises(ps.InputError, match="within the budget"):
        comparison.table(at=11)


def test_names_stay_text_in_every_format(comparison):
    assert ODD_NAME in comparison.table()
    assert r"=SUM(A1) \<b\>50%\</b\> a\_b\|c \\input{x} \[red\]" in comparison.table("markdown")
    assert r"50\%\textless{}/b\textgreater{} a\_b\textbar{}c \textbackslash{}input\{x\}" in comparison.table(
        "latex"
    )
    rows = list(csv.DictReader(comparison.table("csv").splitlines()))
    assert (rows[-1]["problem"], rows[-1]["mean"], rows[-1]["verdict"]) == (f"'{ODD_NAME}", "", "worse")
    assert "<b>" not in comparison.plot().layout.annotations[-1].text


def test_the_best_entry_is_bold(comparison):
    [row] = [row for row in comparison.table("markdown").splitlines() if row.startswith("| up")]
    assert ["**" in cell for cell in row.split("|")[2:-1]] == [False, False, True]


def test_each_plotted_line_ends_at_the_median(comparison):
    ends = [trace.y[-1] for trace in comparison.plot().data[1::2]]
    np.testing.assert_allclose(ends, comparison.summary(at=10)["median"])


def test_the_curve_for_several_objectives_follows_all_feasible_points():
    line = ps.bench(problems="srn", algorithms="random", budget=150, runs=1).plot().data[1]
    problem = ps.get_problem("srn")
    history = ps.minimize(problem, 150, "random", study=None, progress=False).history
    distances = cdist(problem.reference_front(), history.F) + np.where(history.feasible, 0, np.inf)
    expected = [distances[:, : int(count)].min(axis=1).mean() for count in line.x[2:]]
    np.testing.assert_allclose(line.y[2:], expected, rtol=0.1)


def test_published_figures_stand_only_beside_the_same_experiment():
    options = {"problems": "dtlz2", "n_obj": 3, "runs": 1, "algorithms": ["nsga2", ps.NSGA2(population=50)]}
    table = ps.bench("rvea-wg-paper", **options).table()
    assert cells(table, "published") == ["0.09286"]
    assert "Liang, Li and Wan" in table
    assert "published" not in ps.bench("rvea-wg-paper", **options, budget=200).table()


@pytest.mark.parametrize("format", ["terminal", "markdown", "latex", "csv"])
def test_a_reconstruction_says_so_in_every_format(format):
    comparison = ps.bench(problems="spring", algorithms="mpmls", budget=5, runs=1)
    assert "reconstruction" in comparison.table(format)


def command(*arguments):
    return CliRunner().invoke(bench, arguments, catch_exceptions=False)


def test_the_command_prints_tables_apart_from_progress_and_writes_plots():
    cut = ["--quick", "--problems", "dtlz2", "--algorithms", "random,nsga2", "--shifted", "--budget", "120"]
    result = command("rvea-wg-paper", *cut, "--format", "csv", "--plot", "plots.html")
    rows = [
        (row["problem"], row["algorithm"], row["runs"]) for row in csv.DictReader(result.stdout.splitlines())
    ]
    assert rows == [("dtlz2 M=3 D=12 shifted", name, "4") for name in ("random", "nsga2")]
    assert "8 of 8 runs done" in result.stderr
    assert "dtlz2 M=3 D=12 shifted" in Path("plots.html").read_text(encoding="utf-8")


def test_the_command_names_a_bad_list():
    with pytest.raises(ps.InputError, match="--n-var takes numbers"):
        command("sapo-paper", "--n-var", "30;50")
