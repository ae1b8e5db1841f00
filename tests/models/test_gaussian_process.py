import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from parsimo.models import kernel
from parsimo.models.gaussian_process import GaussianProcess, first_settings
from parsimo.models.warping import candidate_warps

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X, ELSEWHERE = np.random.default_rng(0).random((2, 40, 4))


def fitted(*columns, X=X, **options):
    Y = np.column_stack(columns)
    settings = first_settings(X.shape[1], len(columns))
    for _ in range(4):
        model = GaussianProcess(X, Y, settings, X[0], retune=range(len(columns)), **options)
        settings = model.settings
    return model


def predicted(model, X=ELSEWHERE):
    return model.from_model(model.mean(X))


def test_the_likelihood_gradient_matches_finite_differences():
    parameters = kernel.first_parameters(4) + np.linspace(-0.3, 0.3, 8)
    parameters[-1], y = -5, np.sin(3 * X[:, 0]) * X[:, 1]
    expected = approx_fprime(parameters, lambda p: kernel.misfit(p, X, y)[0], 1e-6)
    assert_allclose(kernel.misfit(parameters, X, y)[1], expected, atol=1e-3)


def test_values_and_gradients_at_one_point_agree_with_predict():
    model = GaussianProcess(X, np.sin(3 * X[:, :2]) * X[:, 2:], first_settings(4, 2), X[0])
    values, slopes = model.at(ELSEWHERE[0])
    assert_allclose(values, np.vstack(model.predict(ELSEWHERE[:1])), atol=1e-7)
    expected = approx_fprime(ELSEWHERE[0], lambda x: model.at(x)[0].ravel(), 1e-6)
    assert_allclose(slopes.reshape(4, 4), expected, atol=1e-3)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X @ [1, -2, 3, 0],
        lambda X: 5 + (X[:, 0] - X[:, 1]) ** 2 + X[:, 2] ** 2,
        lambda X: np.exp(X @ [9, -4, 2, 0]),
        lambda X: 30 - np.exp(X @ [3, 1, 0, 2]),
    ],
    ids=["plane", "quadratic", "five decades", "a limit less an exponential"],
)
def test_learns_common_shapes_from_few_points(function):
    error = predicted(fitted(function(X)))[:, 0] - function(ELSEWHERE)
    assert np.median(abs(error / function(ELSEWHERE))) < 2e-3


def test_the_unit_and_offset_of_an_output_do_not_matter():
    y = np.exp(2 * X[:, 0]) + np.sin(3 * X[:, 1])
    plain, scaled, shifted = predicted(fitted(y, 1e6 * y, 1e6 + y)).T
    assert_allclose([scaled / 1e6, shifted - 1e6], [plain, plain], atol=0.02)


def test_finds_the_noise_and_doubts_enough():
    model = fitted(np.sin(3 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.05, len(X)), straight=[0])
    unit = np.diff(model.from_model(np.array([[0.0], [1.0]])), axis=0).item()
    assert 0.02 < model.noise[0] * unit < 0.1
    mean, deviation = model.predict(ELSEWHERE)
    assert np.mean(abs(mean - model.to_model(np.sin(3 * ELSEWHERE[:, :1]))) < 3 * deviation) > 0.8


def test_takes_missing_flat_huge_and_repeated_values():
    repeated = np.vstack([X, X[:5] + 1e-13])
    plane = repeated.sum(axis=1)
    columns = (
        np.where(plane > 2.3, np.nan, plane),
        0 * plane + 7,
        plane * np.nan,
        np.where(plane > 3, 1e308, plane),
    )
    values = predicted(fitted(*columns, X=repeated))
    assert_allclose(values[:, 0], ELSEWHERE.sum(axis=1), atol=1e-3)
    assert (values[:, 1] == 7).all() and np.isfinite(values).all()


def test_labels_are_learnt_with_an_honest_margin():
    def side(X):
        return X @ [1, 1, -1, 0] > 0.6

    mean, deviation = fitted(1.0 * side(X), labels=[0]).predict(ELSEWHERE)
    sure = (abs(mean) > 2 * deviation)[:, 0]
    assert sure.mean() > 0.5 and (side(ELSEWHERE) == (mean[:, 0] > 0))[sure].all()


def test_labels_without_a_pattern_are_ignored():
    rng = np.random.default_rng(2)
    mean, deviation = fitted(1.0 * (rng.random(80) < 0.25), X=rng.random((80, 2)), labels=[0]).predict(
        X[:, :2]
    )
    assert not mean.any() and not deviation.any()


def test_every_warp_keeps_the_order_and_can_be_undone():
    y = np.sort(np.random.default_rng(0).standard_cauchy(30))[:, None]
    warps = candidate_warps(y[:, 0], y.min() - 1, 0.03)
    assert (np.diff(warps.apply(y), axis=0) > 0).all()
    assert_allclose(warps.invert(warps.apply(y)) - y, 0, atol=1e-9)
