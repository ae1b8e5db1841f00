"""What `auto` achieves with several objectives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import minimize

import parsimo as ps
from parsimo.problems.fronts import spherical

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
#: The IGD of 105 lattice directions on the unit sphere.
SPHERE_FLOOR = 0.0503


def auto(problem, budget, **options):
    return minimize(problem, budget, "auto", seed=11, **options)


def distorted(problem, distort, **options):
    def function(X):
        return distort(problem.evaluate(X).F, X)

    return ps.Problem.from_function(
        function, problem.bounds.tolist(), problem.n_obj, vectorized=True, **options
    )


def true_igd(problem, designs):
    return ps.igd(problem.evaluate(designs.X).F, problem.reference_front())


@pytest.mark.parametrize(
    ("name", "n_obj", "budget", "floor"),
    [("dtlz4", 3, 700, SPHERE_FLOOR), ("lsmop1", 3, 1575, 0.038), ("dtlz2", 15, 1000, 0.62)],
)
def test_reaches_the_floor_of_shifted_problems(name, n_obj, budget, floor):
    problem = ps.get_problem(name, n_obj=n_obj, shifted=True)
    population = auto(problem, budget).population
    assert true_igd(problem, population) < 1.05 * floor
    assert len(population) <= {3: 105, 15: 135}[n_obj]


@pytest.mark.parametrize(
    "distort",
    [
        lambda F, X: F * [1e6, 1e-6, 1] + [-3e7, 0, -1000],
        lambda F, X: F * (1 + 1e-3 * np.sin(1e12 * X[:, 2:5] + 1e11 * X.sum(axis=1, keepdims=True))),
        lambda F, X: F.round(2),
        lambda F, X: np.where(X[:, 3:5].max(axis=1, keepdims=True) > 0.85, np.nan, F),
    ],
    ids=["wild units", "noise", "rounding", "failures"],
)
def test_gets_past_every_local_front_in_spite_of(distort):
    problem = ps.get_problem("dtlz3", n_var=7, shifted=True)
    assert true_igd(problem, auto(distorted(problem, distort), 800).population) < 2 * SPHERE_FLOOR


def test_solves_integers_and_choices():
    def function(X):
        g = (((X[:, 2:4] - [3, 31]) / 20) ** 2).sum(axis=1) + np.array([0.3, 0.1, 0.5, 0, 0.2])[
            X[:, 4].astype(int)
        ]
        return (1 + g[:, None]) * spherical(X[:, :2])

    bounds = [(0, 1), (0, 1), ps.Integer(0, 40), ps.Integer(0, 40), ps.Choice([0, 1, 2, 3, 4])]
    population = auto(ps.Problem.from_function(function, bounds, 3, vectorized=True), 700).population
    assert_array_equal(np.median(population.X[:, 2:], axis=0), [3, 31, 3])


def test_has_a_spread_front_long_before_the_survey_ends():
    problem = ps.get_problem("lsmop1", shifted=True)
    F = auto(problem, 1575).history.F[:600]
    random = minimize(problem, 1575, seed=0).history.F
    assert ps.igd(F, problem.reference_front()) < ps.igd(random, problem.reference_front()) / 10


def test_takes_results_from_many_workers_in_any_order():
    problem, rng = ps.get_problem("dtlz2", shifted=True), np.random.default_rng(0)
    study, pending = ps.Study(problem, budget=800, seed=0, study=None), []
    while pending := pending + study.ask(32 - len(pending)):
        for _ in range(min(len(pending), 8)):
            trial = pending.pop(rng.integers(len(pending)))
            if trial.id != 12:  # one probe is never told
                study.tell(trial, problem.evaluate(trial.x).F[0])
    assert true_igd(problem, study.result().population) < 1.3 * SPHERE_FLOOR


@pytest.mark.parametrize("crash_at", [3, 25])
def test_a_survey_resumes_exactly(crash_at, tmp_path):
    problem, calls = ps.get_problem("dtlz1", n_var=5, shifted=True), []

    def crash(F, X):
        calls.append(len(X))
        if len(calls) == crash_at:
            raise KeyboardInterrupt
        return F

    with pytest.raises(KeyboardInterrupt):
        auto(distorted(problem, crash), 250, study=tmp_path / "run.db")
    resumed = auto(distorted(problem, crash), 250, study=tmp_path / "run.db")
    assert_array_equal(resumed.history.X, auto(distorted(problem, crash), 250).history.X)


def test_few_evaluations_nearly_cover_a_constrained_front():
    problem = ps.get_problem("srn")
    best = ps.hypervolume(problem.reference_front(), [301, 72])
    assert ps.hypervolume(auto(problem, 30).front.F, [301, 72]) > 0.97 * best


def test_reaches_a_front_that_limits_make_with_more_variables_than_a_process_takes():
    def function(X):
        g = ((X[:, 2:] - 0.4) ** 2).mean(axis=1)
        return np.column_stack([X[:, 0] + g, X[:, 1] + g, 1 - X[:, 0] - 2 * X[:, 1]])

    front = auto(ps.Problem.from_function(function, [(0, 1)] * 45, 2, 1, vectorized=True), 700).front
    assert ps.hypervolume(front.F, [1, 1]) > 0.97 * 0.75
