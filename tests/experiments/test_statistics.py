import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from parsimo.experiments.grid_file import read_grid
from parsimo.experiments.statistics import holm, quartiles, rank_sum, ranks, verdict

samples = st.lists(st.sampled_from([-3.0, 0.0, 0.5, 1.0, 7.0, np.inf]), min_size=1, max_size=12).map(np.array)


def test_small_samples_match_a_full_permutation_test():
    a, b = np.random.default_rng(0).normal([[0], [1.5]], size=(2, 6))
    permuted = stats.permutation_test((a, b), lambda x, y: stats.ranksums(x, y).statistic, vectorized=False)
    assert rank_sum(a, b) == (pytest.approx(permuted.pvalue), True)


def test_large_samples_match_the_normal_approximation():
    a, b = np.random.default_rng(0).normal([[0.5], [0]], size=(2, 31))
    assert rank_sum(a, b) == (pytest.approx(stats.ranksums(a, b).pvalue, rel=0.03), False)


@pytest.mark.filterwarnings("error")
@given(samples, samples)
def test_the_test_is_symmetric_and_counts_an_infeasible_run_as_1e20(a, b):
    p_value, better = rank_sum(a, b)
    assert rank_sum(a.clip(max=1e20), b.clip(max=1e20)) == (pytest.approx(p_value), better)
    assert verdict(p_value, better) + verdict(*rank_sum(b, a)) in ("~~", "+-", "-+")


def test_four_runs_each_can_differ_and_three_cannot():
    assert verdict(*rank_sum(np.arange(4.0), np.arange(4.0) + 9)) == "+"
    assert verdict(*rank_sum(np.arange(3.0), np.arange(3.0) + 9)) == "~"
    assert verdict(*rank_sum(np.full(31, np.inf), np.full(31, np.inf))) == "~"


def test_holm_on_a_worked_example():
    assert_allclose(holm([0.01, 0.04, 0.03, 0.005]), [0.03, 0.06, 0.06, 0.02])
    assert_allclose(holm([0.9, 0.6]), [1, 1])
    assert len(holm([])) == 0


@pytest.mark.parametrize(
    ("n_var", "published"),
    [(30, [3.222, 4.556, 2.556, 3.056, 1.611]), (100, [3.278, 3.944, 2.833, 2.833, 2.111])],
)
def test_ranking_the_sapo_papers_table_gives_its_average_ranks(n_var, published):
    def runs(figure):
        if isinstance(figure, float):
            return np.full(31, figure)
        return np.where(np.arange(31) < int(figure.partition("/")[0]), 0, np.inf)

    table = read_grid("sapo-paper")["published"]["values"]
    rows = [
        ranks([runs(figure) for figure in row]) for name, row in table.items() if name.endswith(f"={n_var}")
    ]
    assert_allclose(np.mean(rows, axis=0), published, atol=1e-3)


@pytest.mark.filterwarnings("error")
@given(samples)
def test_quartiles_are_numpys_until_an_infeasible_run_enters(sample):
    expected = np.quantile(sample.clip(max=1e20), [0.25, 0.5, 0.75])
    assert_allclose(quartiles(sample), np.where(expected > 1e10, np.inf, expected))
