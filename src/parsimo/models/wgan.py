"""A Wasserstein GAN with gradient penalty (Gulrajani et al., 2017) over the unit cube, as plain arrays.

Every random number is drawn here by NumPy, from the caller's generator. Only `wgan_training` needs JAX.
"""

import math
from itertools import accumulate, pairwise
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


class Weights(NamedTuple):
    """A network in two arrays: each costs three kernels of Adam, and compiling is most of a short run."""

    #: The matrix that meets the variables, as (WIDTH, variables), which multiplies fastest.
    wide: Array
    #: The other matrices and the biases, end to end.
    rest: Array

    @classmethod
    def of(cls, others: list[Array], wide: Array) -> "Weights":
        return cls(np.ascontiguousarray(wide), np.concatenate([array.ravel() for array in others]))

    def split(self, *shapes: tuple[int, ...]) -> list[Array]:
        """`rest` as arrays of these shapes, and a vector of what is left."""
        ends = list(accumulate(map(math.prod, shapes)))
        *parts, left = self.rest.__array_namespace__().split(self.rest, ends)
        return [*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)), left]


class Network(NamedTuple):
    """The weights, and Adam's record of their gradients."""

    weights: Weights
    momentum: Weights
    variance: Weights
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
    generator = generator_weights(_random_layers([NOISE, WIDTH, WIDTH, n_var], rng))
    first, *others = _random_layers([n_var, WIDTH, WIDTH, 1], rng)
    return WGAN(_network(generator), _network(Weights.of(others, wide=first.T)))


def _random_layers(sizes: list[int], rng: Generator) -> list[Array]:
    return [
        (rng.uniform(-1, 1, shape) / np.sqrt(fan_in)).astype(np.float32)
        for fan_in, fan_out in pairwise(sizes)
        for shape in [[fan_in, fan_out], [fan_out]]
    ]


def _network(weights: Weights) -> Network:
    zeros = Weights(*map(np.zeros_like, weights))
    return Network(weights, zeros, zeros, np.zeros((), np.int32))


def generator_weights(layers: list[Array]) -> Weights:
    *hidden, last, bias = layers
    return Weights.of([*hidden, bias], wide=last)


def generator_layers(weights: Weights) -> list[Array]:
    """The matrix and the bias of each layer in turn."""
    *hidden, bias = weights.split((NOISE, WIDTH), (WIDTH,), (WIDTH, WIDTH), (WIDTH,))
    return [*hidden, weights.wide, bias]


def critic_layers(weights: Weights) -> list[Array]:
    return [weights.wide.T, *weights.split((WIDTH,), (WIDTH, WIDTH), (WIDTH,), (WIDTH, 1))]


def forward(layers: list[Array], x: Array) -> Array:
    """Dense layers, with leaky ReLU between them."""
    return after_first_layer(layers, x @ layers[0] + layers[1])


def after_first_layer(layers: list[Array], x: Array) -> Array:
    for matrix, bias in zip(layers[2::2], layers[3::2], strict=True):
        x = x.__array_namespace__().where(x > 0, x, 0.2 * x) @ matrix + bias
    return x


def generate(weights: Weights, noise: Array) -> Array:
    return noise.__array_namespace__().tanh(forward(generator_layers(weights), noise))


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


def _centred(X: Floats) -> Array:
    return (2 * X - 1).astype(np.float32)
