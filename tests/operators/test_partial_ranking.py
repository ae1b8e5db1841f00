from itertools import zip_longest

import numpy as np
import pytest

from parsimo.operators.feasibility import feasibility_order, fold_equalities
from parsimo.operators.partial_ranking import OBJECTIVE, partial_ranking


def ranked_point_by_point(f, G, target, cap, all_ahead_at_first):
    """The paper's lists, written out with no thought of speed."""
    feasible = {i for i in range(len(f)) if (G[i] <= 0).all()}
    rows = {i for i in range(len(f)) if target == OBJECTIVE or G[i, target] > 0}
    ahead = {i for i in rows if (f[i] < min(f[list(feasible)]) if feasible else all_ahead_at_first)}
    behind = rows - ahead

    def by(key, group):
        return sorted(group, key=key.__getitem__)

    lists = [] if target == OBJECTIVE else [by(G[:, target], ahead) + by(f, behind)]
    for m, g in enumerate(G.T):
        met = {i for i in rows if g[i] <= 0}
        if target == OBJECTIVE:
            leaders = by(f, feasible)[:cap]
            lists.append(
                leaders + by(g, met & ahead) + by(f, met & behind) + by(g, ahead - met) + by(f, behind - met)
            )
        elif m != target:
            lists.append(by(G[:, target], met & ahead) + by(f, met & behind) + by(g, rows - met))
    places = zip_longest(*(dict.fromkeys(each) for each in lists))
    return list(dict.fromkeys(i for place in places for i in place))


@pytest.mark.parametrize("seed", range(40))
def test_the_ranking_is_that_of_the_paper(seed):
    rng = np.random.default_rng(seed)
    n_con = rng.integers(1, 5)
    f, G = rng.normal(size=90), rng.normal(rng.uniform(-1.5, 1.5), size=(90, n_con))
    count, cap, ahead = rng.choice([7, 30, 200]), [None, 3][seed % 2], seed % 3 == 0
    for target in range(OBJECTIVE, n_con):
        expected = ranked_point_by_point(f, G, target, cap, ahead)[:count]
        assert partial_ranking(f, G, target, count, cap, ahead).tolist() == expected


def test_without_constraints_it_ranks_by_the_objective():
    assert partial_ranking(np.array([2.0, 0.0, 1.0]), np.empty((3, 0)), OBJECTIVE, 5, 1).tolist() == [1, 2, 0]


def test_the_feasibility_rule_puts_feasible_points_first_and_then_the_least_violation():
    G = np.array([[1.0, 1.0], [-1.0, 0.0], [1.5, -9.0], [-1.0, -1.0]])
    assert feasibility_order(np.array([0.0, 5.0, 9.0, 4.0]), G).tolist() == [3, 1, 2, 0]


def test_an_equality_folds_into_its_distance_from_the_tolerance():
    g, h = np.array([[7.0], [8.0]]), np.array([[0.25, -3.0], [-1.0, 0.0]])
    folded = fold_equalities(np.hstack([g, h - 0.5, -h - 0.5]), n_eq=2)
    assert folded.tolist() == np.hstack([g, abs(h) - 0.5]).tolist()
