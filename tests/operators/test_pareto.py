import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from parsimo.operators import pareto

with_ties = arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 5)), elements=st.integers(0, 4))


@given(with_ties)
def test_fronts_match_pymoo(F):
    expected = NonDominatedSorting().do(F, return_rank=True)[1]
    assert_array_equal(pareto.constrained_ranks(F), expected)
    assert_array_equal(pareto.non_dominated(F), expected == 0)


def test_the_infeasible_rank_last_by_violation():
    F = np.array([[0.0, 0], [1, 1], [5, 5], [6, 6], [2, 2]])
    assert_array_equal(pareto.constrained_ranks(F, np.array([3.0, 1, 0, 0, 1])), [3, 2, 0, 1, 2])
    assert_array_equal(pareto.constrained_ranks(F, np.array([3.0, 1, 2, 2, 1])), [2, 0, 1, 1, 0])


def test_crowding_of_all_fronts_at_once_matches_pymoo_on_each():
    F = np.random.default_rng(0).random((200, 3))
    ranks = pareto.constrained_ranks(F)
    crowding = pareto.crowding_distance(F, ranks)
    for rank in range(5):
        assert_allclose(crowding[ranks == rank], 3 * calc_crowding_distance(F[ranks == rank]))


@pytest.mark.parametrize("n_obj", [2, 3, 6])
def test_thinning_equals_recomputing_the_crowding_after_each_drop(n_obj):
    F = np.random.default_rng(n_obj).dirichlet(np.ones(n_obj), 80)
    rows = np.arange(len(F))
    while len(rows) > 20:
        rows = np.delete(rows, calc_crowding_distance(F[rows]).argmin())
    assert_array_equal(pareto.thin(F, 20), rows)


@given(with_ties, st.integers(1, 40))
def test_survivors_are_as_many_as_asked_and_from_the_best_fronts(F, n):
    ranks = pareto.constrained_ranks(F)
    for rows in pareto.crowded_survivors(F, None, n), pareto.thinned_survivors(F, None, n):
        assert len(set(rows)) == min(n, len(F))
        assert_array_equal(np.sort(ranks[rows]), np.sort(ranks)[:n])
