"""Designs in hand as the start of a search."""

import numpy as np
import pytest
from support import minimize

import parsimo as ps


def problem(high=100, **options):
    variables = {
        "area": ps.Real(1, high, log=True, size=2),
        "t": ps.Real(0, 1, step=0.1),
        "alloy": ps.Choice(["al", "ti", None]),
    }
    return ps.Problem(
        lambda area, t, alloy: area.sum() + t, variables, minimize="mass", noise=False, **options
    )


def test_starts_come_first_as_they_were_written_and_are_paid_once():
    start = [{"area": [3.3, 77.7], "t": 0.1 + 0.2, "alloy": None}, {"area[1]": 50}, {"area": 60}]
    result = minimize(problem(), 8, "random", start=start, study="run.db")
    assert result.history.X[0].tolist() == [3.3, 77.7, 0.3, 2]
    assert result.history.X[1:3] == pytest.approx(np.array([[10, 50, 0.5, 1], [60, 60, 0.5, 1]]))
    gain = 100 * (1 - result.best["mass"] / result.history.F[1, 0])
    assert "Against the start (trial 1)" in repr(result) and f"{gain:.3g}% better" in repr(result)
    again = minimize(problem(high=70), 10, start=[*start, result.best], study="run.db")
    assert again.start.id.tolist() == [0, 1, 2, result.answer.id[0]]
    assert len(np.unique(again.history.X, axis=0)) == 10


def test_what_is_left_out_gives_way_to_the_rules():
    study = ps.Study(problem(require="area[0] == 90 * t"), 3, start={"t": 0.9}, study=None)
    first, *others = study.ask(3)
    assert first["t"] == 0.9 and first["area"][0] == pytest.approx(81, abs=1e-3) and len(others) == 2


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"aera": 2}, 'Did you mean "area"'),
        ({"area": [1, 2, 3]}, "Give 2"),
        ({"area": [1, 200]}, r"area\[1\] = 200, but that variable is real in \[1, 100\]"),
        ({"t": 0.25}, "in steps of 0.1"),
        ({"t": "thin"}, "finite number"),
        ({"t": np.nan}, "finite number"),
        ({"alloy": "Ti"}, 'Did you mean "ti"'),
        ({"t": 1}, "breaks a rule"),
        ([1, 2], "or 4 numbers"),
        ("designs.csv", "warm_start"),
    ],
)
def test_a_bad_start_is_named(start, message):
    with pytest.raises(ps.InputError, match=message):
        minimize(problem(require="t <= 0.9"), 3, start=start)
