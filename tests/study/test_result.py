import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from support import Bowl, line, minimize

import parsimo as ps

X = {"x": ps.Real(0, 1)}


def test_the_best_is_an_evaluated_feasible_design_with_all_its_outputs():
    problem = ps.Problem(
        lambda x: {"gain": 10 * x, "heat": x, "note": "ok"}, X, maximize="gain", constraints="heat <= 0.5"
    )
    result = minimize(problem)
    x = result.history.X[result.history.X <= 0.5].max()
    assert result.best == {"x": x, "gain": 10 * x, "heat": x, "note": "ok"}
    assert result.margins() == [("heat <= 0.5", x, 0.5 - x)]
    assert_array_equal(result.history.F, 10 * result.history.X)
    assert_array_equal(result.to_frame()["feasible"], result.history.X[:, 0] <= 0.5)


def test_limits_have_no_hidden_tolerance():
    result = minimize(line(lambda x: {"y": x, "g": 1 + 1e-15, "h": 0}, constraints=["g <= 1", "h == 0"]))
    assert not result.feasible and not len(result.front)
    assert "h == 0 +- 0.0001" in str(result)


def test_with_nothing_feasible_it_shows_the_closest_miss():
    result = minimize(line(lambda x: {"y": x, "gain": x}, constraints="gain >= 80"))
    assert result.best["x"] == result.history.X.max()
    assert "No design meets every limit" in str(result) and "BROKEN" in str(result)


def test_with_all_failed_there_is_no_best():
    result = minimize(line(lambda x: None), 3)
    assert result.best is None and not result.feasible
    assert "No evaluation has succeeded" in str(result)


def test_the_front_matches_pymoo():
    result = minimize(Bowl(2).problem(), 300)
    feasible = result.history[result.history.feasible]
    expected = NonDominatedSorting().do(feasible.F, only_non_dominated_front=True)
    assert sorted(result.front.id) == sorted(feasible.id[expected])


def test_helps_to_choose_from_a_front():
    problem = ps.Problem(
        lambda x: {"cost": 1e6 * x**4, "speed": -((1 - x) ** 4)}, X, minimize="cost", maximize="speed"
    )
    result = minimize(problem, 200)
    assert result.knee()["x"] == pytest.approx(0.5, abs=0.05)
    assert result.choose({"speed": 1})["x"] == result.history.X.max()
    assert (
        result.choose({"speed": 1}, "cost <= 62500")["x"] == result.history.X[result.history.X <= 0.5].max()
    )
    assert len(result.spread(5)) == 5 and np.ptp(result.spread(5).X) > 0.9
    for mistake, remedy in [
        ({"weights": {"cots": 1}}, 'mean "cost"'),
        ({"limits": "cost <= -1"}, "No feasible"),
    ]:
        with pytest.raises(ps.InputError, match=remedy):
            result.choose(**mistake)


def test_added_columns_give_way_to_the_users_names():
    result = minimize(
        ps.Problem(lambda trial: {"seconds": trial}, {"trial": ps.Real(5, 6)}, minimize="seconds"), 2
    )
    frame = result.to_frame()
    assert frame["_trial"].tolist() == [0, 1] and frame["seconds"].equals(frame["trial"])
