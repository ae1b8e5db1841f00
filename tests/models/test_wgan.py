import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime

from parsimo.models import wgan, wgan_training

N_VAR, EPOCHS, ROWS = 12, 40, 105  # as in a run on DTLZ2, so that the tests share one compilation


def test_a_trained_generator_learns_a_known_distribution_and_an_untrained_one_does_not():
    rng = np.random.default_rng(0)
    start, end = rng.uniform(0.1, 0.9, (2, N_VAR))
    direction = (end - start) / np.linalg.norm(end - start)

    def errors(gan):
        """Against a uniform segment: the distance from its line, and the quantiles along it."""
        offsets = wgan.sample(gan, 2000, rng) - start
        along = offsets @ direction
        aside = np.linalg.norm(offsets - np.outer(along, direction), axis=1).mean()
        shares = np.sort(along) / np.linalg.norm(end - start)
        return np.array([aside, abs(shares - np.linspace(0, 1, 2000)).mean()])

    gan = wgan.untrained(N_VAR, rng)
    assert (errors(gan) > [0.4, 0.2]).all()
    for _ in range(20):
        real = start + rng.random((ROWS, 1)) * (end - start)
        gan = wgan_training.train(gan, wgan.lessons(real, real[:0], EPOCHS, ROWS, rng))
    assert (errors(gan) < [0.1, 0.08]).all()


def test_the_critics_loss_is_the_published_formula():
    rng = np.random.default_rng(0)
    weights = wgan.Weights(*(3 * array.astype(float) for array in wgan.untrained(5, rng).critic.weights))
    critic = wgan.critic_layers(weights)
    (real, fake), blend = rng.uniform(-1, 1, (2, 8, 5)), rng.random((8, 1))
    between = blend * real + (1 - blend) * fake
    slopes = [approx_fprime(x, lambda x: wgan.forward(critic, x)[0], 1e-7) for x in between]
    penalty = ((np.linalg.norm(slopes, axis=1) - 1) ** 2).mean()
    expected = wgan.forward(critic, fake).mean() - wgan.forward(critic, real).mean() + penalty
    with jax.default_matmul_precision("highest"):
        assert_allclose(jax.jit(wgan_training.critic_loss)(weights, real, fake, blend), expected, rtol=1e-4)


@pytest.mark.parametrize("steps", [0, 1, 30, 10_000])
def test_a_step_of_adam_is_the_published_formula(steps):
    rng = np.random.default_rng(0)
    weights, momentum, variance, gradient = rng.uniform(0.1, 1, (4, 2, 5))
    before = wgan.Network(*(wgan.Weights(*part) for part in (weights, momentum, variance)), np.int32(steps))
    after = wgan_training.adam_step(before, wgan.Weights(*gradient), rate=0.1)
    mean = (0.5 * momentum + 0.5 * gradient) / (1 - 0.5 ** (steps + 1))
    square = (0.9 * variance + 0.1 * gradient**2) / (1 - 0.9 ** (steps + 1))
    assert_allclose(after.weights, weights - 0.1 * mean / (np.sqrt(square) + 1e-8), atol=1e-6)


@pytest.mark.parametrize(("n_rejects", "critic_steps"), [(0, 200), (30, 210)])
def test_the_critic_is_pretrained_only_when_there_are_rejects(n_rejects, critic_steps):
    rng = np.random.default_rng(0)
    lessons = wgan.lessons(rng.random((7, N_VAR)), rng.random((n_rejects, N_VAR)), EPOCHS, ROWS, rng)
    gan = wgan_training.train(wgan.untrained(N_VAR, rng), lessons)
    assert (gan.critic.steps, gan.generator.steps) == (critic_steps, EPOCHS)


def test_pretraining_teaches_the_critic_to_prefer_survivors_to_rejects():
    rng = np.random.default_rng(0)
    real, rejects = rng.uniform(0.5, 1, (20, N_VAR)), rng.uniform(0, 0.5, (20, N_VAR))
    before = wgan.untrained(N_VAR, rng)
    after = wgan_training.train(before, wgan.lessons(real, rejects, 0, ROWS, rng))
    critic = wgan.critic_layers(after.critic.weights)
    real_scores, reject_scores = (wgan.forward(critic, 2 * X - 1) for X in (real, rejects))
    assert real_scores.min() > reject_scores.max()
    assert_array_equal(after.generator.weights[0], before.generator.weights[0])


def test_the_generator_reaches_both_ends_of_the_cube():
    rng = np.random.default_rng(0)
    gan = wgan.untrained(2, rng)
    wgan.generator_layers(gan.generator.weights)[-1][:] = [-20, 20]
    assert_allclose(wgan.sample(gan, 3, rng), [[0, 1]] * 3)
