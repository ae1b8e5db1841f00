import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from parsimo.operators.genetic import offspring, polynomial_mutation, sbx


def test_sbx_keeps_the_parents_mean_and_draws_the_published_spread():
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 2000, 10))
    one, two = np.split(sbx(first, second, rng), 2)
    assert_allclose(one + two, first + second, atol=1e-12)
    crossed = one != first
    assert_allclose(crossed.mean(), 0.5, atol=0.02)
    beta = ((one - two) / (first - second))[crossed]
    assert_allclose((beta > 0).mean(), 0.5, atol=0.02)
    assert kstest(abs(beta), lambda b: np.where(b <= 1, b**21 / 2, 1 - b**-21 / 2)).pvalue > 0.01


def test_mutation_moves_one_value_a_row_by_the_published_law():
    X = np.full((5000, 8), 0.5)
    steps = polynomial_mutation(X, np.random.default_rng(0)) - X
    assert_allclose((steps != 0).mean(axis=0), 1 / 8, atol=0.02)
    assert (
        kstest(steps[steps != 0], lambda d: np.where(d < 0, (1 + d) ** 21, 2 - (1 - d) ** 21) / 2).pvalue
        > 0.01
    )


def test_mutation_clips_and_leaves_its_input_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(0.5, 1, (7, 200)).T
    before = X.copy()
    mutants = polynomial_mutation(X, rng, rate=1)
    assert ((mutants >= 0) & (mutants <= 1)).all()
    assert_array_equal(X, before)


def test_mutation_of_a_discrete_axis_survives_rounding():
    mutants = polynomial_mutation(
        np.full((100, 2), 0.5), np.random.default_rng(0), 1, levels=np.array([3, 0])
    )
    assert (np.floor(mutants[:, 0] * 3) != 1).all()
    assert np.median(abs(mutants[:, 1] - 0.5)) < 0.1


def test_offspring_come_in_any_number():
    rng = np.random.default_rng(0)
    for n in 1, 2, 5:
        assert offspring(rng.random((3, 4)), rng.integers(3, size=n), rng).shape == (n, 4)
