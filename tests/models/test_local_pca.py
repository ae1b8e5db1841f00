import numpy as np
import pytest
from numpy.testing import assert_allclose

from parsimo.models import local_pca


@pytest.mark.parametrize("shape", [(40, 6), (10, 50)], ids=["tall", "wide"])
def test_one_patch_is_plain_principal_component_analysis(shape):
    rng = np.random.default_rng(0)
    X = rng.random(shape)
    (patch,) = local_pca.fit(X, 1, 2, rng)
    variances, axes = np.linalg.eigh(np.cov(X.T))
    assert_allclose(abs(patch.axes @ axes[:, :-3:-1]), np.eye(2), atol=1e-9)
    assert_allclose(patch.noise**2, variances[:-2].mean())


def test_samples_follow_two_segments_by_their_lengths_and_a_quarter_past_each_end():
    rng = np.random.default_rng(0)
    X = np.zeros((60, 3))
    X[::2, 0] = np.linspace(0, 1, 30)
    X[1::2, 1], X[1::2, 2] = np.linspace(0, 3, 30), 5
    samples = local_pca.sample(local_pca.fit(X, 2, 1, rng), 4000, rng)
    upper = samples[:, 2] > 1
    assert_allclose(upper.mean(), 0.75, atol=0.03)
    assert_allclose(
        [samples[~upper].min(axis=0), samples[~upper].max(axis=0)], [[-0.25, 0, 0], [1.25, 0, 0]], atol=0.02
    )
    assert_allclose(
        [samples[upper].min(axis=0), samples[upper].max(axis=0)], [[0, -0.75, 5], [0, 3.75, 5]], atol=0.02
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("X", [np.ones((1, 3)), np.ones((9, 3)), np.linspace(0, 1, 9)[:, None], np.eye(3)])
def test_degenerate_points_still_give_samples(X):
    rng = np.random.default_rng(0)
    assert np.isfinite(local_pca.sample(local_pca.fit(X, 5, 4, rng), 10, rng)).all()
