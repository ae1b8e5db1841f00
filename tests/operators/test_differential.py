import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chisquare

from parsimo.operators.differential import binomial, mirror, mirror_or_clip, partners, rand_1


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_partners_are_distinct_and_every_choice_is_equally_likely(rng):
    members = np.arange(24_000) % 5
    drawn = np.vstack([members, partners(members, 5, 3, rng)])
    assert (np.diff(np.sort(drawn, axis=0), axis=0) > 0).all()
    counts = np.unique(drawn, axis=1, return_counts=True)[1]
    assert len(counts) == 5 * 4 * 3 * 2
    assert chisquare(counts).pvalue > 0.01


def test_a_tiny_population_still_has_partners(rng):
    assert set(partners(np.zeros(50, int), 2, 3, rng).ravel()) == {0, 1}


def test_rand_1_combines_three_other_members(rng):
    mutants = rand_1(np.eye(6), np.arange(6), 0.5, rng)
    assert_allclose(np.sort(mutants), [[-0.5, 0, 0, 0, 0.5, 1]] * 6)
    assert not mutants.diagonal().any()


def test_crossover_follows_its_rate_and_always_takes_one_coordinate(rng):
    parents, mutants = np.zeros((2000, 10)), np.ones((2000, 10))
    assert (binomial(parents, mutants, 0.0, rng).sum(axis=1) == 1).all()
    assert binomial(parents, mutants, 0.4, rng).mean() == pytest.approx(0.1 + 0.9 * 0.4, abs=0.015)


def test_mirroring_reflects_once_and_then_clips():
    assert_allclose(mirror(np.array([[-0.25, 0.5, 1.125, 5.0]])), [[0.25, 0.5, 0.875, 0.0]])


def test_one_coin_decides_for_a_whole_row(rng):
    repaired = mirror_or_clip(np.tile([0.125, 0.875], (400, 1)), rng, 0.25, 0.75)
    rows, counts = np.unique(repaired, axis=0, return_counts=True)
    assert rows.tolist() == [[0.25, 0.75], [0.375, 0.625]]
    assert counts.min() > 170
