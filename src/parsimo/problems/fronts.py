"""The shapes of front that the suites share, and reference points on them."""

from math import ceil

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.operators.lattice import lattice

from .landscapes import total

FRONT_SIZE = 10_000
LARGEST_GRID = 100_000


def nested_products(kept: Floats, last: Floats) -> Floats:
    """f_i = kept_1 ... kept_(M-i) * last_(M-i+1), without the last factor in f_1."""
    F = np.ones((len(kept), kept.shape[1] + 1))
    kept.cumprod(axis=1, out=F[:, 1:])
    F[:, :-1] *= last
    return F[:, ::-1]


def linear(position: Floats) -> Floats:
    return nested_products(position, 1 - position)


def spherical(position: Floats) -> Floats:
    angles = position * (np.pi / 2)
    return nested_products(np.cos(angles), np.sin(angles))


def disconnected(position: Floats, g: Floats | float) -> Floats:
    """The front is at g = 0."""
    last = (position.shape[1] + 1) * (2 + g) - total(position * (1 + np.sin(3 * np.pi * position)))
    return np.column_stack([position, last])


def unit_rows(points: Floats) -> Floats:
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def linear_front(n_obj: int, scale: float = 1) -> Floats:
    return scale * lattice(n_obj, FRONT_SIZE)


def spherical_front(n_obj: int) -> Floats:
    return unit_rows(linear_front(n_obj))


def curve_front(n_obj: int) -> Floats:
    a, b = unit_rows(np.linspace([0.0, 1.0], [1.0, 0.0], FRONT_SIZE)).T
    powers = np.minimum(np.arange(n_obj - 1, 0, -1), n_obj - 2)
    return np.column_stack([a[:, None] / np.sqrt(2) ** powers, b])


def grid(axes: int) -> Floats:
    """A regular grid of FRONT_SIZE or more points in the unit cube, or a fixed sample of a vast one."""
    levels = ceil(FRONT_SIZE ** (1 / axes))
    if levels**axes <= LARGEST_GRID:
        steps = np.indices((levels,) * axes).reshape(axes, -1).T
    else:
        steps = np.unique(np.random.default_rng(0).integers(levels, size=(FRONT_SIZE, axes)), axis=0)
    return np.asarray(steps / (levels - 1))


def disconnected_front(n_obj: int) -> Floats:
    first_end, second_start, second_end = 0.251412, 0.631627, 0.859401
    gap = second_start - first_end
    position = grid(n_obj - 1) * (second_end - gap)
    return disconnected(position + gap * (position > first_end), 0)
