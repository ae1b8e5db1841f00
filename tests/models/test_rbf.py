import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import RBFInterpolator
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist

from parsimo.models.distances import distances, nearest
from parsimo.models.rbf import fit_rbf, leave_one_out


def sample(n, n_var, seed=0):
    X = np.random.default_rng(seed).random((n, n_var)) * np.arange(1, n_var + 1)
    return X, np.column_stack([np.sin(X).sum(axis=1), 1e6 * (X**2).sum(axis=1)])


def scipy_model(X, Y, ridge=0.0, scaled_by=None):
    extremes = X if scaled_by is None else scaled_by
    factor = 2 / np.ptp(extremes, axis=0)
    model = RBFInterpolator(X * factor, Y, kernel="cubic", degree=1, smoothing=ridge)
    return lambda at: model(at * factor)


def test_distances_match_scipy_far_from_the_origin():
    A, B = 1e6 + np.random.default_rng(0).random((2, 40, 7))
    assert_allclose(distances(A, B), cdist(A, B), rtol=1e-12)
    assert_array_equal(np.sort(nearest(A, B, 5)), np.sort(np.argsort(cdist(A, B))[:, :5]))
    assert nearest(A, B, 99).shape == (40, 40)


@pytest.mark.parametrize("ridge", [0.0, 0.1])
@pytest.mark.parametrize(("n", "n_var"), [(9, 1), (6, 5), (7, 5), (150, 30)])
def test_predictions_match_scipy(n, n_var, ridge):
    X, Y = sample(n, n_var)
    at, _ = sample(700, n_var, seed=1)
    assert_allclose(fit_rbf(X, Y, ridge).predict(at), scipy_model(X, Y, ridge)(at), rtol=1e-7, atol=1e-8)


def test_gradients_match_finite_differences():
    model = fit_rbf(*sample(40, 4))
    x = np.array([0.3, 1.0, 2.0, 0.7])
    value, gradient = model.value_and_gradient(x)
    assert_allclose(value, model.predict(x[None])[0])
    assert_allclose(gradient, approx_fprime(x, lambda x: model.predict(x[None])[0], 1e-7), rtol=1e-4)


def test_hessians_match_finite_differences_of_the_gradient():
    model = fit_rbf(*sample(40, 4))
    x, shares = np.array([0.3, 1.0, 2.0, 0.7]), np.array([2.0, -1e-6])
    expected = approx_fprime(x, lambda x: shares @ model.value_and_gradient(x)[1], 1e-7)
    assert_allclose(model.hessian(x, shares), expected, rtol=1e-4, atol=1e-5)


def test_leaving_a_point_out_equals_fitting_without_it():
    X, Y = sample(30, 3)
    at, _ = sample(10, 3, seed=1)
    for row, model in enumerate(leave_one_out(X, Y, np.arange(30))):
        expected = scipy_model(np.delete(X, row, 0), np.delete(Y, row, 0), scaled_by=X)
        assert_allclose(model.predict(at), expected(at), rtol=1e-7)


@pytest.mark.parametrize("gap", [0.0, 1e-15, 1e-12, 1e-9])
def test_repeated_points_change_nothing_even_if_their_values_differ_a_little(gap):
    X, Y = sample(60, 5)
    at, _ = sample(50, 5, seed=1)
    doubled = fit_rbf(np.vstack([X, X + gap]), np.vstack([Y, Y * (1 + 1e-7)]))
    assert_allclose(doubled.predict(at), fit_rbf(X, Y).predict(at), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("n", [1, 2, 5, 10])
def test_too_few_points_are_interpolated(n):
    X, Y = sample(n, 10)
    assert_allclose(fit_rbf(X, Y).predict(X), Y, rtol=1e-9)


def test_points_in_a_subspace_are_interpolated():
    X, Y = sample(30, 2)
    X = np.column_stack([X, X.sum(axis=1), np.ones(30)])
    assert_allclose(fit_rbf(X, Y).predict(X), Y, rtol=1e-7)


def test_a_flat_output_is_predicted_exactly():
    X, _ = sample(20, 3)
    assert_array_equal(fit_rbf(X, np.full((20, 1), 0.1)).predict(X + 0.5), 0.1)
