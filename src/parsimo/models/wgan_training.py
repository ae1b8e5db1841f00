"""The WGAN-GP's training loop, compiled whole by JAX for whichever device JAX finds."""

import os

import jax
import jax.numpy as jnp
import optax

from .wgan import PRETRAINING, WGAN, Array, Lessons, Network, after_first_layer, forward, generate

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

    def critic_step(critic: Network, batch: tuple[Array, Array, Array]) -> tuple[Network, None]:
        picks, fake, blend = batch
        gradient = jax.grad(critic_loss)(critic.weights, lessons.real[picks], fake, blend)
        return _adam(critic, gradient, CRITIC_RATE), None

    def epoch(number: Array, gan: WGAN) -> WGAN:
        generator, noise, pretraining = gan.generator, lessons.noise[number], number < PRETRAINING
        fakes = jax.lax.cond(
            pretraining, lambda: lessons.rejects[number], lambda: generate(generator.weights, noise[:-1])
        )
        batches = lessons.picks[number], fakes, lessons.blend[number]
        critic, _ = jax.lax.scan(critic_step, gan.critic, batches)

        def generator_step() -> Network:
            gradient = jax.grad(generator_loss)(generator.weights, critic.weights, noise[-1])
            return _adam(generator, gradient, GENERATOR_RATE)

        return WGAN(jax.lax.cond(pretraining, lambda: generator, generator_step), critic)

    trained: WGAN = jax.lax.fori_loop(lessons.first_epoch, len(lessons.noise), epoch, gan)
    return trained


# A GPU's kernels are otherwise chosen by timing them, so a resumed run could round differently.
_compiled_round = jax.jit(_round, compiler_options={"xla_gpu_deterministic_ops": True})


def critic_loss(critic: list[Array], real: Array, fake: Array, blend: Array) -> Array:
    """mean C(fake) - mean C(real) + PENALTY * mean (|grad C| - 1)^2, the gradient taken between the two."""
    hidden = jnp.concatenate([real, fake]) @ critic[0] + critic[1]
    real_scores, fake_scores = jnp.split(after_first_layer(critic, hidden), 2)
    # The first layer, by far the largest, is linear: blending its outputs saves a pass through it.
    real_hidden, fake_hidden = jnp.split(hidden, 2)
    between = fake_hidden + blend * (real_hidden - fake_hidden)
    slopes = jax.grad(lambda x: after_first_layer(critic, x).sum())(between) @ critic[0].T
    norms = jnp.sqrt((slopes**2).sum(axis=1) + 1e-12)
    return fake_scores.mean() - real_scores.mean() + PENALTY * ((norms - 1) ** 2).mean()


def generator_loss(generator: list[Array], critic: list[Array], noise: Array) -> Array:
    return -forward(critic, generate(generator, noise)).mean()


def _adam(network: Network, gradient: list[Array], rate: float) -> Network:
    record = optax.ScaleByAdamState(network.steps, network.momentum, network.variance)
    directions, record = optax.scale_by_adam(*BETAS).update(gradient, record)
    weights = [array - rate * direction for array, direction in zip(network.weights, directions, strict=True)]
    return Network(weights, record.mu, record.nu, record.count)
