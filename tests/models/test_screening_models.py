import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from parsimo.models.distances import nearest
from parsimo.models.grnn import grnn
from parsimo.models.uncertainty import uncertainty, uncertainty_order

rng = np.random.default_rng(0)
X, Y, AT = rng.random((200, 8)), rng.random((200, 2)), rng.random((60, 8))


def test_the_grnn_is_a_weighted_mean():
    weights = 2.0 ** (-cdist(AT, X, "sqeuclidean") / 0.3**2)
    assert_allclose(grnn(AT, X, Y, 0.3), weights @ Y / weights.sum(axis=1, keepdims=True))


def test_a_narrow_grnn_looks_up_the_nearest_point():
    assert_allclose(grnn(AT, X, Y, 1e-5), Y[cdist(AT, X).argmin(axis=1)])


def test_uncertainty_follows_its_formula_point_by_point():
    expected = []
    for u in AT:
        near = X[cdist([u], X)[0].argsort()[:50]]
        factor = 2 / np.ptp(near, axis=0)
        p = cdist([u * factor], near * factor)[0] ** 3
        expected.append(abs(p @ np.linalg.solve(cdist(near * factor, near * factor) ** 3, p)))
    assert_allclose(uncertainty(AT, X, nearest(AT, X, 50)), expected, rtol=1e-8)
    assert uncertainty_order(AT, X, 50)[:3].tolist() == np.argsort(expected)[::-1][:3].tolist()


def test_repeated_neighbours_leave_the_most_uncertain_point_in_front():
    doubled = np.vstack([X, X + 1e-12])
    assert uncertainty_order(AT, doubled, 100)[0] == uncertainty_order(AT, X, 50)[0]
