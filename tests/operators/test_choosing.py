import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parsimo.core.errors import InputError
from parsimo.operators.choosing import knee, spread, weighted
from parsimo.operators.lattice import lattice
from parsimo.operators.reference_vectors import unit_rows

t = np.linspace(0, 1, 101)
LINE = np.column_stack([t, 1 - t])
CONCAVE = np.column_stack([np.sin(t * np.pi / 2), np.cos(t * np.pi / 2)])
BENT = np.column_stack([t, np.interp(t, [0, 0.2, 1], [1, 0.1, 0])])


def test_spread_takes_the_ends_and_then_halves_the_gaps():
    assert_allclose(np.sort(t[spread(LINE, 5)]), [0, 0.25, 0.5, 0.75, 1])


def test_spread_never_repeats_a_row():
    assert sorted(spread(np.ones((4, 3)), 10)) == [0, 1, 2, 3]
    assert len(spread(np.empty((0, 2)), 3)) == 0


def test_the_knee_is_the_bend_or_else_the_middle():
    assert [knee(BENT), knee(LINE), knee(CONCAVE), knee(BENT[:1])] == [20, 50, 50, 0]


@pytest.mark.parametrize("stray", [1.01, 3.0])
def test_the_knee_of_a_concave_front_is_no_corner_even_beside_stray_rows(stray):
    F = np.vstack([unit_rows(lattice(3, 100)), stray * np.eye(3)])
    assert_allclose(F[knee(F)], 3**-0.5)


def test_weights_reach_every_part_of_a_concave_front():
    assert [weighted(CONCAVE, w) for w in ([1, 0], [1, 1], [0, 1])] == [0, 50, 100]
    assert weighted(LINE, [3, 1]) == 25


def test_units_and_offsets_change_no_choice():
    F = np.random.default_rng(0).dirichlet([1, 1, 1], 200) ** 2
    wild = F * [1e6, 1e-6, 1] + [-1e7, 0, 300]
    assert_array_equal(spread(wild, 9), spread(F, 9))
    assert (knee(wild), weighted(wild, [1, 2, 3])) == (knee(F), weighted(F, [1, 2, 3]))


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, np.nan]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="Give each a weight"):
        weighted(LINE, weights)
