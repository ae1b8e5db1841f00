from pathlib import Path

import pytest
from support import minimize

import parsimo as ps


def bars(x):
    stress = [1, 2, 9 / x]
    return {"mass": x, "stress": stress[:2] if x < 2 else stress, "force": [x] * (1 if x < 2 else 3)}


def problem(simulate=bars):
    limits = ["stress <= 3", "force <= 9"]
    return ps.Problem(simulate, {"x": ps.Real(1, 9)}, minimize="mass", constraints=limits)


@pytest.mark.parametrize("algorithm", ["random", "auto"])
def test_a_first_run_that_left_out_an_element_does_not_set_the_length(algorithm):
    result = minimize(problem(), 12, algorithm, start={"x": 1}, study="s.db")
    for seen in (result, ps.load("s.db"), minimize(problem(), 14, algorithm, study="s.db")):
        x = seen.history.X[:, 0]
        assert (seen.history.failed == (x < 2)).all()
        assert seen.best["x"] == x[x >= 3].min() and seen.best["stress"][2] == 9 / seen.best["x"]
        assert seen.history.failures[0].reason == 'output "stress" has 2 elements, but in other runs 3'


def test_shorter_arrays_never_take_over():
    starts = [{"x": x} for x in (5, 1, 1.2, 1.4)]
    assert minimize(problem(), 4, "random", start=starts).best["x"] == 5


def test_a_table_that_lacks_an_element_gives_way_to_the_simulator():
    Path("old.csv").write_text("x,mass,stress[0],stress[1],force\n1,1,1,2,1\n2,2,1,2,2\n2.5,2.5,1,2,2\n")
    result = minimize(problem(), 1, "random", start={"x": 4}, warm_start="old.csv")
    assert result.best["x"] == 4 and result.feasible


def test_another_simulator_does_not_set_the_length():
    def printing(stress):
        command = ps.Command(["printf", f"mass = {{x}}\\nforce = 1\\nstress = {stress}\\n"])
        return problem(command)

    old = minimize(printing([1, 2, 3]), 3, "random")
    result = minimize(printing([1, 2]), 3, "random", warm_start=old, study="s.db")
    for seen in (result, ps.load("s.db")):
        assert not seen.history.failed.any() and seen.best["stress"].tolist() == [1, 2]
