import numpy as np
import pytest
from pymoo.indicators.igd_plus import IGDPlus
from scipy.spatial.distance import cdist

import parsimo as ps


def on_sphere(n, n_obj, seed=0):
    points = abs(np.random.default_rng(seed).standard_normal((n, n_obj)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize("n_obj", [2, 3, 10, 40])
def test_distances_match_outside_definitions(n_obj):
    F, front = 1.1 * on_sphere(20, n_obj), on_sphere(50, n_obj, seed=1)
    assert ps.igd(F, front) == pytest.approx(cdist(front, F).min(axis=1).mean())
    assert ps.igd_plus(F, front) == pytest.approx(IGDPlus(front)(F))


def test_dominated_and_failed_rows_do_not_count():
    F = [[0, 0], [1, 1], [np.nan, -5], [-np.inf, 0]]
    assert ps.igd(F, [[1, 1]]) == pytest.approx(2**0.5)
    assert ps.hypervolume(F, [2, 2]) == 4


@pytest.mark.parametrize("nothing", [[], np.empty((0, 2)), [[np.nan, 1]]])
def test_an_empty_set_scores_worst(nothing):
    assert ps.igd(nothing, [[0, 1]]) == ps.igd_plus(nothing, [[0, 1]]) == np.inf
    assert ps.hypervolume(nothing, [2, 2]) == 0


def test_hypervolume_of_a_staircase():
    assert ps.hypervolume([[1, 3], [2, 2], [3, 1], [0, 9]], [4, 4]) == 6
    assert ps.hypervolume([[1], [2]], [4]) == 3


def test_maximized_objectives_mirror_minimized_ones():
    F, front, flip = 1.1 * on_sphere(20, 3), on_sphere(30, 3, seed=1), np.array([1, -1, 1])
    maximize = [False, True, False]
    assert ps.igd_plus(F * flip, front * flip, maximize=maximize) == ps.igd_plus(F, front)
    assert ps.hypervolume(F * flip, 2 * flip, maximize=maximize) == ps.hypervolume(F, [2, 2, 2])


def test_the_estimate_is_close_whatever_the_scales():
    scales = 10.0 ** np.arange(-3, 4)
    F = on_sphere(30, 7) * scales
    assert ps.hypervolume(F, 1.1 * scales, exact=False) == pytest.approx(
        ps.hypervolume(F, 1.1 * scales), 0.01
    )


def test_many_objectives_get_the_estimate():
    F = on_sphere(60, 15)
    assert ps.hypervolume(F, [1.1] * 15) == ps.hypervolume(F, [1.1] * 15, exact=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ps.igd([[1, 2, 3]], [[1, 2]]), "F has 3 objectives but front has 2"),
        (lambda: ps.igd([[1, 2]], []), "at least one point"),
        (lambda: ps.igd([[1, 2]], [[1, np.nan]]), "finite"),
        (lambda: ps.igd("front", [[1, 2]]), "not a table of numbers"),
        (lambda: ps.igd(np.ones((2, 2, 2)), [[1, 2]]), "shape"),
        (lambda: ps.igd([[1, 2]], [[1, 2]], maximize=[1]), "list of 2"),
        (lambda: ps.hypervolume([[1, 2]], [[3, 3], [4, 4]]), "one point"),
        (lambda: ps.hypervolume([[1] * 40], [2] * 40), "limit of 31"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ps.InputError, match=message):
        call()
