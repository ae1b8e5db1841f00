"""The problems against outside truth: the suites' own programs, pymoo and SciPy."""

import json

import numpy as np
import pymoo.problems
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import parsimo as ps
from parsimo.problems.catalogue import SUITES


def uniform(problem, n, seed=0):
    return np.random.default_rng(seed).uniform(*problem.bounds.T, (n, problem.n_var))


@pytest.mark.parametrize(("file", "suites"), [("cec2017", ["cec2017"]), ("multi", ["dtlz", "lsmop"])])
def test_golden_values(file, suites, reference_data, monkeypatch):
    monkeypatch.setenv("PARSIMO_CEC2017_DATA", str(reference_data / "cec2017"))
    cases = json.loads((reference_data / f"golden_{file}.json").read_text())["cases"]
    assert {case["problem"] for case in cases} == {name for suite in suites for name in SUITES[suite]}
    for case in cases:
        problem = ps.get_problem(case["problem"], n_obj=case.get("n_obj"), n_var=case["n_var"])
        for ours, key in zip(problem.evaluate(case["x"]), "fgh", strict=True):
            assert_allclose(ours.ravel(), np.ravel(case.get(key, [])), rtol=1e-9, err_msg=problem.name)
        if "bound" in case:
            assert (problem.bounds == [-case["bound"], case["bound"]]).all()


@pytest.mark.parametrize(
    ("name", "expected"),
    [("lsmop1", [8.04276423, 39.10713168, 23.65783206]), ("dtlz2", [0.78675085, 0.32588287, 2.05587904])],
)
def test_shifted_check_values(name, expected):
    problem = ps.get_problem(name, shifted=True)
    assert_allclose(problem.evaluate(problem.bounds[:, 1] / 4).F, [expected], rtol=1e-7)


def assert_same_as_pymoo(ours, theirs):
    X = uniform(ours, 40)
    X[0] = ours.bounds[:, 1]
    F, G = theirs.evaluate(X, return_values_of=["F", "G"])
    assert_allclose(ours.bounds.T, theirs.bounds(), atol=1e-20)
    assert_allclose(ours.evaluate(X).F, F, rtol=1e-9, atol=1e-11)
    assert_allclose(ours.evaluate(X).G, G, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("n_obj", [2, 3, 6, 15])
@pytest.mark.parametrize("name", [*SUITES["dtlz"], *SUITES["cdtlz"], *SUITES["wfg"]])
def test_scalable_problems_match_pymoo(name, n_obj):
    ours = ps.get_problem(name, n_obj=n_obj)
    assert_same_as_pymoo(
        ours, pymoo.problems.get_problem(name.replace("-", ""), n_var=ours.n_var, n_obj=n_obj)
    )


@pytest.mark.parametrize("name", ["bnh", "srn", "tnk", "osy", "car-side-impact", "pressure-vessel"])
def test_fixed_problems_match_pymoo(name):
    theirs = {"car-side-impact": "carside"}.get(name, name.replace("-", "_"))
    assert_same_as_pymoo(ps.get_problem(name), pymoo.problems.get_problem(theirs))


def test_water_resource_at_a_point_worked_out_apart():
    values = ps.get_problem("water-resource").evaluate([0.1, 0.06, 0.05])
    assert_allclose(values.F, [[73450.5107, 300, 1712081.4, 1338867.9, 9966.6667]], rtol=1e-5)
    assert values.G[0, 0] == pytest.approx(0.00139 / 0.006 + 0.247 - 1.08)


def solve(problem, start, bounds):
    low, width = bounds[:, 0], np.ptp(bounds, axis=1)

    def at(u):
        return problem.evaluate(low + u * width)

    found = minimize(
        lambda u: at(u).F.item() / problem.best_known,
        start,
        bounds=[(0, 1)] * len(start),
        constraints={"type": "ineq", "fun": lambda u: -at(u).G[0]},
        method="SLSQP",
        tol=1e-12,
    )
    return at(found.x).F.item() if at(found.x).G.max() < 1e-7 else np.inf


@pytest.mark.parametrize("name", SUITES["engineering"])
def test_scipy_finds_the_best_known_value(name):
    problem = ps.get_problem(name)
    bounds = problem.bounds
    if name == "pressure-vessel-integer":
        bounds[:2] = [[13, 13], [7, 7]]
    starts = np.random.default_rng(0).random((5, problem.n_var))
    assert min(solve(problem, start, bounds) for start in starts) == pytest.approx(
        problem.best_known, rel=1e-6
    )
