import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymoo.algorithms.moo.rvea import APDSurvival
from pymoo.core.population import Population
from pymoo.problems import get_problem
from scipy.spatial.distance import cdist

from parsimo.operators import reference_vectors as rv


@pytest.mark.parametrize("n_obj", [2, 3, 8])
@pytest.mark.parametrize("progress", [0.1, 1.0])
def test_survivors_match_pymoo(n_obj, progress):
    rng = np.random.default_rng(n_obj)
    vectors, F = rv.unit_rows(rng.random((40, n_obj))), rng.random((120, n_obj))
    problem = get_problem("dtlz2", n_var=12, n_obj=n_obj)
    expected = APDSurvival(vectors).do(problem, Population.new(F=F), n_gen=10 * progress, n_max_gen=10)
    rows = rv.angle_penalized_survivors(F, vectors, rv.neighbour_angles(vectors), progress**2)
    assert_array_equal(F[rows], expected.get("F"))


@pytest.mark.parametrize("n_obj", [3, 7], ids=["tree", "blocks"])
def test_large_sets_get_the_same_angles_as_trying_every_pair(n_obj):
    vectors = rv.unit_rows(np.random.default_rng(0).random((2100, n_obj)))
    expected = np.arccos(1 - np.partition(cdist(vectors, vectors, "cosine"), 1)[:, 1])
    assert_allclose(rv.neighbour_angles(vectors), expected, atol=1e-7)


def test_a_vector_keeps_a_feasible_point_or_else_the_least_violation():
    F = np.array([[1, 0], [2, 0], [0, 1], [0, 2.0]])
    rows = rv.angle_penalized_survivors(F, np.eye(2), np.ones(2), 1, np.array([1, 0, 3, 2.0]))
    assert_array_equal(rows, [1, 3])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("F", [np.ones((5, 2)), np.array([[1e300, 1], [0, 1]])], ids=["flat", "huge"])
def test_degenerate_objectives_leave_a_survivor(F):
    vectors = rv.adapted(rv.unit_rows(np.array([[1, 1e-6], [1, 1], [1e-6, 1]])), F)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1)
    assert len(rv.angle_penalized_survivors(F, vectors, rv.neighbour_angles(vectors), 1)) >= 1
