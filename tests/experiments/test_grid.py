import csv
from pathlib import Path

import pytest

import parsimo as ps
from parsimo.experiments.grid import Grid
from parsimo.experiments.grid_file import combine, read_grid


def from_text(text, **options):
    Path("grid.toml").write_text(text)
    return Grid(combine(read_grid("grid.toml"), options))


def test_the_sapo_presets_are_the_papers_protocol():
    paper, ablation = (Grid(read_grid(name) | {"instance": 1}) for name in ("sapo-paper", "sapo-ablation"))
    for grid in (paper, ablation):
        assert (len(grid.cases), len(grid.seeds), grid.baseline.name) == (27, 31, "sapo")
        assert {case.budget for case in grid.cases} == {3000}
        assert grid.read_at == [300, 500, 1000, 2000, 3000]
    marked = [method.name.split()[0] for method in paper.methods if "reconstruction" in method.name]
    assert marked == ["fmsade", "mpmls", "sa-tsde"]
    assert len(ablation.methods) == 6


def test_the_rvea_wg_preset_is_the_papers_protocol():
    grid = Grid(read_grid("rvea-wg-paper"))
    budgets = {case.problem.n_obj: case.budget for case in grid.cases}
    assert budgets == {3: 1575, 5: 3150, 6: 1980, 8: 2340, 10: 4125, 15: 2025}
    assert (len(grid.pairs), len(grid.seeds), grid.baseline.name) == (7 * 6 * 2 * 6, 10, "rvea-wg")
    assert set(grid.published["values"]) < {case.name for case in grid.cases}


def test_quoted_figures_are_the_papers(reference_data):
    def quoted(preset, start, algorithm):
        table = read_grid(preset)["published"]
        [row] = [row for name, row in table["values"].items() if f"{name} ".startswith(start)]
        return row[table["algorithms"].index(algorithm)]

    for row in csv.DictReader((reference_data / "paper_sapo.csv").read_text().splitlines()):
        expected = float(row["mean_objective"] or 0) or f"{row['feasible_runs_of_31']}/31 feasible"
        assert quoted("sapo-paper", f"{row['problem']} D={row['n_var']} ", row["algorithm"]) == expected
    for row in csv.DictReader((reference_data / "paper_rvea_wg.csv").read_text().splitlines()):
        if row["igd"] and "exclude" not in row["note"]:
            name = row["algorithm"].lower().replace("-ii", "2")
            assert quoted("rvea-wg-paper", f"{row['problem']} M={row['n_obj']} ", name) == float(row["igd"])


MIXED = """
problems = [{ name = "dtlz2", n_obj = [2, 3], generations = 2 }, "spring"]
algorithms = ["random", { name = "sapo", label = "small", settings = { population = 20 } }]
baseline = "small"
budget = 50
"""


def test_a_problem_may_set_its_own_sizes_and_algorithms_skip_what_they_cannot_take():
    grid = from_text(MIXED)
    assert [(case.group, case.budget) for case in grid.cases] == [("M=2", 200), ("M=3", 210), ("", 50)]
    assert [method.name for _, method in grid.pairs] == ["random", "random", "random", "small"]


def test_options_replace_settings_and_pick_entries_by_name():
    grid = from_text(MIXED, problems=[{"name": "dtlz2"}], algorithms=[{"name": "random"}], budget=7)
    assert [(case.problem.n_obj, case.budget) for case in grid.cases] == [(2, 7), (3, 7)]
    assert grid.baseline.name == "random"
    [method] = from_text(MIXED, problems=[{"name": "spring"}], algorithms=[{"name": "small"}]).methods
    assert method.algorithm == ps.SAPO(population=20)


def test_the_baseline_survives_a_cut_in_any_letter_case():
    assert from_text(MIXED, algorithms=[{"name": "Random"}, {"name": "SMALL"}]).baseline.name == "small"


def test_a_label_cannot_hide_a_reconstruction():
    grid = from_text('problems = "spring"\nbudget = 9\nalgorithms = { name = "mpmls", label = "theirs" }')
    assert grid.methods[0].name == "theirs (reconstruction)"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": None}, "Give one budget"),
        ({"generations": "3"}, "Give one budget"),
        ({"budget": "true"}, "where a number belongs"),
        ({"budget": "0"}, "budget is 0"),
        ({"run": "3"}, 'Did you mean "runs"'),
        ({"runs": "100_000_000"}, "past the limit"),
        ({"problems": None}, "no problems"),
        ({"problems": '"sprung"'}, 'Did you mean "spring"'),
        ({"problems": '["spring", "spring"]'}, "spring is in the grid twice"),
        ({"problems": '"car-side-impact"'}, "scored by hypervolume"),
        ({"problems": '"bnh"', "reference": "[1, 2, 3]"}, "2 objectives"),
        ({"problems": '"bnh"', "algorithms": '"sapo"'}, "sapo .* number of objectives"),
        ({"problems": '"absent.py:wing"'}, "absent"),
        ({"algorithms": '{ name = "sapo", settings = { populaton = 9 } }'}, 'Did you mean "population"'),
        ({"algorithms": '["random", { name = "random", label = "again" }]'}, "twice"),
        ({"baseline": '"randm"'}, 'Did you mean "random"'),
        ({"preset": '"sapo"'}, "no preset"),
        ({"published": '{ source = "x", budget = 9, algorithms = ["a"], values = { p = [] } }'}, "0 values"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(change, message):
    keys = {"problems": '"spring"', "algorithms": '"random"', "budget": "9"} | change
    with pytest.raises(ps.InputError, match=message):
        from_text("\n".join(f"{key} = {value}" for key, value in keys.items() if value))


def test_a_mistyped_preset_is_named():
    with pytest.raises(ps.InputError, match='Did you mean "sapo-paper"'):
        ps.bench("sapo-papers")
