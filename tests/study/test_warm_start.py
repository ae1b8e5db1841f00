from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from support import Bowl, line, minimize

import parsimo as ps

PROBLEM = ps.Problem(
    lambda load, n, alloy: {"mass": 1e6},
    {"load": ps.Real(0, 5000), "n": ps.Integer(1, 9), "alloy": ps.Choice(["al", "=ti"])},
    minimize="mass",
    noise=False,
)


def imported(text):
    Path("old.csv").write_text(text, newline="")
    return ps.Study(PROBLEM, 1, "random", study="run.db", warm_start="old.csv").result().imported


@pytest.mark.parametrize(
    "text",
    [
        "load,n,alloy,mass\n1234.5,2,al,0.25\n1.125,3,'=ti,1500\n",
        "\ufeffMass ; Alloy;N;LOAD;;\r\n0,25;AL;2;1234,5;;\r\n;;;;;\r\n1,5E+03;=ti;3,0;1,125;;\r\n",
        "Results, March\n\nload\tn\talloy\tmass\tnotes\n1 234.5\t2\tal\t.25\tfine\n\n1.125\t3\t=ti\t1.5D+03\t\n",
        'load,n,alloy,mass\n"1,234.5",2,al,0.25\nload,n,alloy,mass\n1.125,3,=ti,"1,500"\n9,9,al,\n',
        "sep=;\nload;n;alloy;mass\n1.234,5;2;al;0,25\n1,125;3;=ti;1.500",
    ],
    ids=["clean", "european", "titled", "grouped", "grouped european"],
)
def test_csv_as_people_save_it_reads_as_a_clean_one(text):
    rows = imported(text)
    assert_array_equal(rows.X, [[1234.5, 2, 0], [1.125, 3, 1]])
    assert_array_equal(rows.F, [[0.25], [1500]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,al,1.5k", 'row 3: mass is "1.5k"'),
        ('1,2,al,"1,500"', "row 3: .* could be 1500 or 1.5"),
        ("1,5,2,al,1", "row 3 has 5 cells"),
        ("1,2.5,al,1", "row 3: n is 2.5"),
        (",2,al,1", "row 3: load has no value"),
        ("1,2,all,1", 'row 3: .* Did you mean "al"'),
    ],
)
def test_one_bad_row_is_named_and_changes_nothing(row, message):
    with pytest.raises(ps.InputError, match=message):
        imported(f"load,n,alloy,mass\n1,1,al,1\n{row}\n")
    assert not Path("run.db").exists()


def test_a_missing_column_is_named():
    with pytest.raises(ps.InputError, match=r'no column "mass"\. Rename "mas"'):
        imported("load,n,alloy,mas\n1,1,al,1\n")


@pytest.mark.parametrize("source", ["old.db", "old.csv", "result", "frame"])
def test_every_source_gives_the_same_free_rows_once(source, cli):
    def fails(x):
        return x[0] > 2

    old = minimize(Bowl(fails=fails).problem(), 15, study="old.db")
    Path("old.csv").write_text(cli("export", "old.db").out)
    bowl = Bowl(fails=fails)
    for _ in range(2):
        warm_start = {"result": old, "frame": old.to_frame()}.get(source, source)
        result = minimize(bowl.problem(), 10, warm_start=warm_start, study="new.db")
    assert_array_equal(result.imported.X, old.history.X)
    assert_array_equal(result.imported.F, old.history.F)
    assert result.imported.failures.keys() == old.history.failures.keys() != set()
    assert len(bowl.paid) == 10 and not set(bowl.paid) & set(map(tuple, old.history.X))


def test_rows_outside_the_bounds_reach_the_algorithm():
    seen = []

    class Watcher(ps.RandomSearch):
        def initial(self, run, rng):
            seen.append(run.done.X[:, 0].tolist())
            return super().initial(run, rng)

    Path("old.csv").write_text("load,n,alloy,mass\n10000,1,al,1\n")
    result = minimize(PROBLEM, 2, Watcher(), warm_start="old.csv")
    assert seen == [[2.0]] and result.best["mass"] == 1e6


def test_a_choice_is_found_in_either_form_of_its_accents():
    problem = ps.Problem(None, {"alloy": ps.Choice(["al", "Tit\u00e4n 5"])}, minimize="mass")
    Path("old.csv").write_text("alloy,mass\nTita\u0308n\u00a05,2\n", "utf-8")
    assert ps.Study(problem, 1, study=None, warm_start="old.csv").result().imported.X.tolist() == [[1]]


def test_a_study_that_varied_another_variable_is_refused():
    def problem(**more):
        return ps.Problem(lambda x, z=1: x * z, {"x": ps.Real(0, 1)} | more, minimize="y")

    old = minimize(problem(z=ps.Real(0, 1)), 5)
    with pytest.raises(ps.InputError, match='varied "z", which this study lacks'):
        minimize(problem(), 2, warm_start=old)
    result = minimize(problem(z=ps.Real(1, 1)), 2, warm_start=old)
    assert len(result.imported) == 5 and result.best["z"] == 1


def test_evaluations_that_failed_on_a_misspelled_output_count_once_it_is_mended():
    def problem(limit):
        return line(lambda x: {"y": x} | ({"stress": x} if x < 0.8 else {}), constraints=limit)

    with pytest.raises(ps.SimulatorError):
        minimize(problem("stres <= 1"), study="old.db")
    rows = minimize(problem("stress <= 1"), 1, warm_start="old.db").imported
    assert len(rows) == 10 and rows.failed.any()
    assert_array_equal(rows.failed, rows.X[:, 0] >= 0.8)
