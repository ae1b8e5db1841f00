import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from parsimo.models.rbf import fit_rbf
from parsimo.solvers.model_solve import ModelSolve, bounding_box


def solver(outputs, n_var=2, seed=0):
    """A model of `outputs(X)` on the whole unit cube. It is exact for linear functions."""
    X = np.vstack([np.zeros(n_var), np.ones(n_var), np.random.default_rng(seed).random((30 * n_var, n_var))])
    return ModelSolve(fit_rbf(X, np.column_stack(outputs(X))), X)


@pytest.mark.parametrize("seed", range(5))
def test_the_minimum_is_that_of_slsqp_and_inside_the_limits(seed):
    def outputs(X):
        return 1e6 * ((X - 0.9) ** 2).sum(axis=1), ((X - 0.3) ** 2).sum(axis=1) - 0.3, 1e-4 * (X[:, 0] - 0.4)

    solve, start = solver(outputs, 6, seed), np.random.default_rng(seed).random(6)

    def predict(x):
        return solve.model.predict(x[None])[0] * [1e-6, 1, 1e4]

    limits = {"type": "ineq", "fun": lambda x: -predict(x)[1:]}
    expected = minimize(lambda x: predict(x)[0], start, bounds=[(0, 1)] * 6, constraints=limits, tol=1e-10)
    found = predict(solve.minimum(start))
    assert (found[1:] < 0).all()
    assert found[0] == pytest.approx(expected.fun, rel=1e-4)


def test_without_limits_it_stops_at_the_box():
    assert_allclose(solver(lambda X: [X[:, 0] - X[:, 1]]).minimum(np.full(2, 0.5)), [0, 1], atol=1e-6)


def test_an_equality_is_met_within_a_tolerance_narrower_than_the_margin():
    def outputs(X):
        h = X[:, 0] + 2 * X[:, 1] - 1
        return X.sum(axis=1), h - 1e-7, -h - 1e-7

    x = solver(outputs).minimum(np.full(2, 0.9))
    assert abs(x[0] + 2 * x[1] - 1) <= 1e-7
    assert_allclose(x, [0, 0.5], atol=1e-5)


def test_limits_that_cannot_be_met_give_the_least_violation():
    solve = solver(lambda X: [-X[:, 0], X[:, 0] - 0.2, 0.6 - X[:, 0]])
    assert solve.minimum(np.full(2, 0.9))[0] == pytest.approx(0.4, abs=1e-3)


def test_a_repair_is_the_nearest_feasible_point():
    solve = solver(lambda X: [X[:, 1], X.sum(axis=1) - 1])
    assert_allclose(solve.repair(np.array([0.9, 0.7])), [0.6, 0.4], atol=1e-4)


def test_a_box_is_never_flat_and_stays_in_the_cube():
    low, high = bounding_box(np.array([[0.5, 1.0, -2.0], [0.5, 3.0, 0.25]]))
    assert (low < high).all()
    assert_allclose([low, high], [[0.5, 1, 0], [0.5, 1, 0.25]], atol=2e-8)
    assert low.min() >= 0 and high.max() <= 1
