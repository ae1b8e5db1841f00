"""A Wasserstein GAN with gradient penalty (Gulrajani et al., 2017) over the unit cube, as plain arrays.

Every random number is drawn here by NumPy, from the caller's generator. Only training needs JAX.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Floats

#: A float32 array of NumPy or of JAX.
Array = Any

NOISE = 16
WIDTH = 64
BATCH = 32
CRITIC_STEPS = 5
#: Epochs in which the critic trains alone.
PRETRAINING = 2


class Network(NamedTuple):
    """The weights and biases of each layer in turn, and Adam's record of their gradients."""

    weights: list[Array]
    momentum: list[Array]
    variance: list[Array]
    steps: Array


class WGAN(NamedTuple):
    generator: Network
    critic: Network


class Lessons(NamedTuple):
    """All that one round of training reads. The arrays after `real` have one entry an epoch."""

    real: Array
    #: Batches of points that stand in for the generator's during pre-training.
    rejects: Array
    #: Batches of rows of `real`.
    picks: Array
    #: Where the penalty is taken between each real point and its fake.
    blend: Array
    #: A batch for each of the critic's steps, then one for the generator's.
    noise: Array
    first_epoch: int


def untrained(n_var: int, rng: Generator) -> WGAN:
    return WGAN(_network([NOISE, WIDTH, WIDTH, n_var], rng), _network([n_var, WIDTH, WIDTH, 1], rng))


def _network(sizes: list[int], rng: Generator) -> Network:
    weights = [
        (rng.uniform(-1, 1, shape) / np.sqrt(fan_in)).astype(np.float32)
        for fan_in, fan_out in pairwise(sizes)
        for shape in [[fan_in, fan_out], [fan_out]]
    ]
    zeros = [np.zeros_like(array) for array in weights]
    return Network(weights, zeros, zeros, np.zeros((), np.int32))


def forward(weights: list[Array], x: Array) -> Array:
    """Dense layers, with leaky ReLU between them."""
    return after_first_layer(weights, x @ weights[0] + weights[1])


def after_first_layer(weights: list[Array], x: Array) -> Array:
    for matrix, bias in zip(weights[2::2], weights[3::2], strict=True):
        x = x.__array_namespace__().where(x > 0, x, 0.2 * x) @ matrix + bias
    return x


def generate(weights: list[Array], noise: Array) -> Array:
    return noise.__array_namespace__().tanh(forward(weights, noise))


def sample(gan: WGAN, n: int, rng: Generator) -> Floats:
    """Points from the generator, its range [-1, 1] scaled onto the unit cube."""
    output = generate(gan.generator.weights, rng.standard_normal((n, NOISE), dtype=np.float32))
    return np.asarray((output.astype(float) + 1) / 2)


def lessons(real: Floats, rejects: Floats, epochs: int, rows: int, rng: Generator) -> Lessons:
    """Draw one round's batches. `real` is padded to `rows`, so that its size compiles nothing anew."""
    steps = (PRETRAINING + epochs, CRITIC_STEPS, BATCH)
    fakes = rejects if len(rejects) else real  # never read without rejects, but the shape must not change
    return Lessons(
        real=np.resize(_centred(real), (max(rows, len(real)), real.shape[1])),
        rejects=_centred(fakes)[rng.integers(len(fakes), size=(PRETRAINING, *steps[1:]))],
        picks=rng.integers(len(real), size=steps, dtype=np.int32),
        blend=rng.random((*steps, 1), dtype=np.float32),
        noise=rng.standard_normal((steps[0], CRITIC_STEPS + 1, BATCH, NOISE), dtype=np.float32),
        first_epoch=0 if len(rejects) else PRETRAINING,
    )


def trained(gan: WGAN, lessons: Lessons) -> WGAN:
    from .wgan_training import train  # JAX takes a second to load

    return train(gan, lessons)


def _centred(X: Floats) -> Array:
    return (2 * X - 1).astype(np.float32)
