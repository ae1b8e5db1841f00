import numpy as np
from numpy.testing import assert_allclose

from parsimo.algorithms.auto.local.stencil import Stencil
from parsimo.models.quadratics import Quadratics

rng = np.random.default_rng(0)
truth = Quadratics(*(rng.normal(size=shape) for shape in [4, (4, 6), (4, 6), (4, 2, 6), (4, 2)]))


def test_a_secant_and_a_value_are_taken_in_exactly():
    step = np.linspace(-1, 2, 6)
    guess = Quadratics.separable(truth.value, truth.gradient, truth.diagonal)
    assert_allclose(guess.with_secant(step, truth.bend(step)).bend(step), truth.bend(step))
    assert_allclose(guess.with_secant(step, truth.bend(step) * np.nan).bend(step), guess.bend(step))
    assert_allclose(
        guess.through(step, np.arange(4.0), step + 0.3).predict(step[None])[0], range(4), atol=1e-12
    )
    assert_allclose(truth.hessian(np.arange(4.0)) @ step, np.arange(4) @ truth.bend(step))


def test_a_stencil_is_exact_on_a_quadratic_with_uneven_missing_and_foreign_points():
    X = np.vstack([np.diag(np.linspace(0.1, 0.3, 6)), -0.2 * np.eye(6)[:4], np.full(6, 0.1)])
    stencil = Stencil.of(X, truth.predict(X) - truth.value, np.zeros(6))
    diagonals = np.array([truth.hessian(shares).diagonal() for shares in np.eye(4)])
    assert stencil.paired.tolist() == [True] * 4 + [False] * 2
    assert_allclose(stencil.curvature(0 * diagonals)[:, :4], diagonals[:, :4])
    assert_allclose(stencil.gradient(diagonals), truth.gradient)
