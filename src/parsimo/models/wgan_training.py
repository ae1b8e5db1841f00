"""The WGAN-GP's training loop, compiled whole by JAX for whichever device JAX finds."""

import os

import jax
import jax.numpy as jnp
import numpy as np

from .wgan import (
    PRETRAINING,
    WGAN,
    Array,
    Lessons,
    Network,
    Weights,
    after_first_layer,
    critic_layers,
    forward,
    generate,
)

GENERATOR_RATE = 1e-3
CRITIC_RATE = 3e-3
BETAS = (0.5, 0.9)
PENALTY = 1.0

# By default JAX takes three quarters of a GPU's memory, which the simulator may need.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def train(gan: WGAN, lessons: Lessons) -> WGAN:
    """The networks after one round of training, as NumPy arrays."""
    trained: WGAN = jax.device_get(_compiled_round(gan, lessons))
    return trained


def _round(gan: WGAN, lessons: Lessons) -> WGAN:
    """Pre-training shares the loop with training, so that the critic's step is compiled only once."""

    def epoch(number: Array, gan: WGAN) -> WGAN:
        generator, pretraining = gan.generator, number < PRETRAINING
        fakes = jax.lax.cond(
            pretraining,
            lambda: lessons.rejects[number],
            lambda: generate(generator.weights, lessons.noise[number, :-1]),
        )

        def critic_step(step: Array, critic: Network) -> Network:
            real, blend = lessons.real[lessons.picks[number, step]], lessons.blend[number, step]
            gradient = jax.grad(critic_loss)(critic.weights, real, fakes[step], blend)
            return adam_step(critic, gradient, CRITIC_RATE)

        critic = jax.lax.fori_loop(0, len(fakes), critic_step, gan.critic)

        def generator_step() -> Network:
            gradient = jax.grad(generator_loss)(generator.weights, critic.weights, lessons.noise[number, -1])
            return adam_step(generator, gradient, GENERATOR_RATE)

        return WGAN(jax.lax.cond(pretraining, lambda: generator, generator_step), critic)

    trained: WGAN = jax.lax.fori_loop(lessons.first_epoch, len(lessons.noise), epoch, gan)
    return trained


_compiled_round = jax.jit(
    _round,
    compiler_options={
        # A GPU's kernels are otherwise chosen by timing them, so a resumed run could round differently.
        "xla_gpu_deterministic_ops": True,
        # Higher levels compile more slowly, and run no faster.
        "xla_backend_optimization_level": 1,
    },
)


def critic_loss(critic: Weights, real: Array, fake: Array, blend: Array) -> Array:
    """mean C(fake) - mean C(real) + PENALTY * mean (|grad C| - 1)^2, the gradient taken between the two."""
    layers = critic_layers(critic)
    hidden = jnp.concatenate([real, fake]) @ layers[0] + layers[1]
    real_scores, fake_scores = jnp.split(after_first_layer(layers, hidden), 2)
    # The first layer, by far the largest, is linear: blending its outputs saves a pass through it.
    real_hidden, fake_hidden = jnp.split(hidden, 2)
    # The slopes are piecewise constant, so where they are taken has no gradient.
    between = jax.lax.stop_gradient(fake_hidden + blend * (real_hidden - fake_hidden))
    slopes = jax.grad(lambda x: after_first_layer(layers, x).sum())(between) @ critic.wide
    norms = jnp.sqrt((slopes**2).sum(axis=1) + 1e-12)
    return fake_scores.mean() - real_scores.mean() + PENALTY * ((norms - 1) ** 2).mean()


def generator_loss(generator: Weights, critic: Weights, noise: Array) -> Array:
    return -forward(critic_layers(critic), generate(generator, noise)).mean()


def adam_step(network: Network, gradient: Weights, rate: float) -> Network:
    """Kingma and Ba (2015), with the corrections for the start at zero looked up, which compiles faster."""
    fast, slow = BETAS
    momentum = jax.tree.map(lambda m, g: fast * m + (1 - fast) * g, network.momentum, gradient)
    variance = jax.tree.map(lambda v, g: slow * v + (1 - slow) * g * g, network.variance, gradient)
    # An index past the end reads the last entry, where both corrections are 1.
    step = np.arange(1, 200)
    root = np.sqrt(1 - slow**step)
    size, floor = (
        jax.lax.dynamic_index_in_dim(table, network.steps, allow_negative_indices=False)
        # float32 like the weights, even if the user has turned on JAX's 64-bit mode
        for table in np.array([rate * root / (1 - fast**step), 1e-8 * root], np.float32)
    )
    weights = jax.tree.map(
        lambda w, m, v: w - size * m / (jnp.sqrt(v) + floor), network.weights, momentum, variance
    )
    return Network(weights, momentum, variance, network.steps + 1)
