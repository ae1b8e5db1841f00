import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parsimo.operators.line_search import next_on_lines, on_cells, vertex

pytestmark = pytest.mark.filterwarnings("error")
LINES = 40
rng = np.random.default_rng(5)
BOTTOM, WAVES = rng.uniform(0.15, 0.85, LINES), rng.uniform(6, 13, LINES)


def searched(function, samples, spacing=0.0, hurry=False):
    spacing = np.full(LINES, spacing)
    T = on_cells(np.tile([0.0, 0.48, 1.0], (LINES, 1)), spacing[:, None])
    Y = function(T.T).T
    while T.shape[1] < samples:
        t = next_on_lines(T, Y, spacing, hurry)
        T, Y = np.column_stack([T, t]), np.column_stack([Y, function(t)])
    return T, T[np.arange(LINES), np.nanargmin(Y, axis=1)]


def rippled(t):
    return (t - BOTTOM) ** 2 - np.cos(2 * np.pi * WAVES * (t - BOTTOM))


def test_the_vertex_is_that_of_numpys_parabola():
    T, Y = np.array([0.7, 0.1, 0.4]), np.array([2.0, 3.0, 1.0])
    a, b, c = np.polyfit(T, Y, 2)
    assert_allclose(vertex(T, Y), [-b / (2 * a), c - b * b / (4 * a)])
    assert np.isnan(vertex(T, -Y)).all()


def test_finds_the_deepest_of_many_nearly_equal_valleys():
    assert_allclose(searched(rippled, 70)[1], BOTTOM, atol=2e-4)


def test_in_a_hurry_it_reaches_the_bottom_of_some_valley():
    assert (
        np.median(rippled(searched(lambda t: rippled(t) + 30 * (t - BOTTOM) ** 2, 9, hurry=True)[1])) < -0.9
    )


def test_leaves_a_single_valley_early():
    T, best = searched(lambda t: np.cosh(3 * (t - BOTTOM)), 30)
    assert_allclose(best, BOTTOM, atol=2e-3)
    assert np.isfinite(T).sum(axis=1).max() < 18


def test_keeps_to_the_cells_of_an_integer_and_repeats_none():
    T, best = searched(lambda t: abs(t - BOTTOM), 25, spacing=1 / 30)
    assert_allclose(best, (np.floor(BOTTOM * 30) + 0.5) / 30)
    assert_array_equal([len(set(t[np.isfinite(t)].round(9))) for t in T], np.isfinite(T).sum(axis=1))


def test_failures_are_walls():
    best = searched(lambda t: np.where(t > 0.9, np.nan, (t - BOTTOM) ** 2), 30)[1]
    assert_allclose(best, BOTTOM, atol=0.02)
