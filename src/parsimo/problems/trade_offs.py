"""Small constrained problems with several objectives, with pymoo's bounds and scales where it has them."""

from functools import partial
from typing import Any

import moocore
import numpy as np

from parsimo.core.arrays import Floats

from .built_in import BuiltIn, Formula, columns
from .fronts import FRONT_SIZE, grid
from .landscapes import sphere


def _bnh(X: Floats) -> Floats:
    x, y = X.T
    g = ((x - 5) ** 2 + y**2) / 25 - 1, 1 - ((x - 8) ** 2 + (y + 3) ** 2) / 7.7
    return columns(4 * sphere(X), sphere(X - 5), *g)


def _srn(X: Floats) -> Floats:
    x, y = X.T
    return columns(2 + (x - 2) ** 2 + (y - 1) ** 2, 9 * x - (y - 1) ** 2, sphere(X) - 225, x - 3 * y + 10)


def _tnk(X: Floats) -> Floats:
    x, y = X.T
    return columns(x, y, 1 + 0.1 * np.cos(16 * np.arctan2(x, y)) - sphere(X), 2 * sphere(X - 0.5) - 1)


def _osy(X: Floats) -> Floats:
    x1, x2, x3, x4, x5, x6 = X.T
    return columns(
        -25 * (x1 - 2) ** 2 - sphere(X[:, 1:5] - [2, 1, 4, 1]),
        sphere(X),
        1 - (x1 + x2) / 2,
        (x1 + x2) / 6 - 1,
        (x2 - x1) / 2 - 1,
        (x1 - 3 * x2) / 2 - 1,
        ((x3 - 3) ** 2 + x4) / 4 - 1,
        1 - ((x5 - 3) ** 2 + x6) / 4,
    )


def _car_side_impact(X: Floats) -> Floats:
    """Gu et al.'s response surfaces for seven thicknesses, with the two materials fixed."""
    x1, x2, x3, x4, x5, x6, x7 = X.T
    pillar, floor = 0.345, 0.192
    weight = 1.98 + 4.9 * x1 + 6.67 * x2 + 6.98 * x3 + 4.01 * x4 + 1.78 * x5 + 1e-5 * x6 + 2.73 * x7
    abdomen_load = 1.16 - 0.3717 * x2 * x4 - 0.0092928 * x3
    chest_criteria = [
        0.261
        - x1 * (0.0159 * x2 + 0.188 * pillar)
        - 0.019 * x2 * x7
        + 0.0144 * x3 * x5
        + 0.08045 * floor * x6,
        0.214
        + x5 * (0.00817 - 0.00364 * x6)
        - x1 * (0.131 * pillar + 0.0704 * floor)
        + x2 * (0.03099 * x6 - 0.018 * (x7 + x2))
        + x3 * (0.0208 * pillar + 0.121 * floor),
        0.74 + x2 * (0.227 * x2 - 0.61) - 0.031296 * x3 - 0.166 * floor * x7,
    ]
    rib_deflections = [
        28.98 + 3.818 * x3 - 4.2 * x1 * x2 + 6.63 * floor * x6 - 7.77 * pillar * x7,
        33.86 + 2.95 * x3 - 5.057 * x1 * x2 + pillar * (22 * floor - 11 * x2 - 9.98 * x7),
        46.36 - 9.9 * x2 - 12.9 * pillar * x1,
    ]
    pubic_force = 4.72 - 0.5 * x4 - 0.19 * x2 * x3
    pillar_speed = 10.58 - x2 * (0.674 * x1 + 1.95 * pillar)
    door_speed = 16.45 - 0.489 * x3 * x7 - 0.843 * x5 * x6
    responses = columns(
        abdomen_load, *chest_criteria, *rib_deflections, pubic_force, pillar_speed, door_speed
    )
    G = responses / [1, 0.32, 0.32, 0.32, 32, 32, 32, 4, 9.9, 15.7] - 1
    return columns(weight, pubic_force, (pillar_speed + door_speed) / 2, *G.T)


#: Each limit is (a / (storage * treatment) + b * overflow + c) <= d.
WATER_LIMITS = [
    (0.00139, 4.94, -0.08, 1),
    (0.000306, 1.082, -0.0986, 1),
    (12.307, 49408.24, 4051.02, 50000),
    (2.098, 8046.33, -696.71, 16000),
    (2.138, 7883.39, -705.04, 10000),
    (0.417, 1721.26, -136.54, 2000),
    (0.164, 631.13, -54.48, 550),
]


def _water_resource(X: Floats) -> Floats:
    """Musselman and Talavage's storm drainage system. Some sources multiply in the sixth limit, which
    is never the one that binds in either reading."""
    storage, treatment, overflow = X.T
    scarcity = 1 / (storage * treatment)
    return columns(
        106780.37 * (treatment + overflow) + 61704.67,
        3000 * storage,
        305700 * 2289 * treatment / (0.06 * 2289) ** 0.65,
        250 * 2289 * np.exp(2.74 - 39.75 * treatment + 9.9 * overflow),
        25 * (1.39 * scarcity + 4940 * overflow - 80),
        *((a * scarcity + b * overflow + c) / d - 1 for a, b, c, d in WATER_LIMITS),
    )


def _segments(*ends: tuple[list[float], list[float]]) -> Floats:
    return np.vstack([np.linspace(start, stop, FRONT_SIZE // len(ends)) for start, stop in ends])


def _optimal_designs(name: str) -> Floats:
    """Curves or a plane that hold the Pareto set."""
    angle = np.linspace(0, np.pi / 2, FRONT_SIZE)[:, None]
    arc = np.hstack([np.sin(angle), np.cos(angle)])
    match name:
        case "bnh":
            return _segments(([0, 0], [3, 3]), ([3, 3], [5, 3]))
        case "srn":
            return np.vstack(
                [_segments(([1.1, 3.7], [-2.5, 2.5]), ([-2.5, 2.5], [-2.5, 15])), arc * [-15, 15]]
            )
        case "tnk":
            return np.asarray(arc * np.sqrt(1 + 0.1 * np.cos(16 * angle)))
        case "osy":
            return _segments(
                ([5, 1, 1, 0, 5, 0], [5, 1, 5, 0, 5, 0]),
                ([5, 1, 1, 0, 1, 0], [5, 1, 5, 0, 1, 0]),
                ([4, 2 / 3, 1, 0, 1, 0], [5, 1, 1, 0, 1, 0]),
                ([0, 2, 1, 0, 1, 0], [0, 2, 4, 0, 1, 0]),
                ([0, 2, 1, 0, 1, 0], [1, 1, 1, 0, 1, 0]),
            )
    # Overflow only ever costs, so it stays at its lower bound.
    return 0.01 + np.pad(grid(2) * [0.44, 0.09], ((0, 0), (0, 1)))


def _front(name: str) -> Floats:
    formula, _, n_obj, _ = MEMBERS[name]
    values = formula(_optimal_designs(name))
    F = values[(values[:, n_obj:] <= 1e-12).all(axis=1), :n_obj]
    return np.asarray(F[moocore.is_nondominated(F)])


#: The formula, the bounds, and the numbers of objectives and inequalities.
MEMBERS: dict[str, tuple[Formula, list[Any], int, int]] = {
    "bnh": (_bnh, [(0, 5), (0, 3)], 2, 2),
    "srn": (_srn, [(-20, 20)] * 2, 2, 2),
    "tnk": (_tnk, [(0, np.pi)] * 2, 2, 2),
    "osy": (_osy, [(0, 10), (0, 10), (1, 5), (0, 6), (1, 5), (0, 10)], 2, 6),
    "car-side-impact": (
        _car_side_impact,
        [(0.5, 1.5), (0.45, 1.35), (0.5, 1.5), (0.5, 1.5), (0.875, 2.625), (0.4, 1.2), (0.4, 1.2)],
        3,
        10,
    ),
    "water-resource": (_water_resource, [(0.01, 0.45), (0.01, 0.1), (0.01, 0.1)], 5, 7),
}


def build(name: str) -> BuiltIn:
    formula, bounds, n_obj, n_ineq = MEMBERS[name]
    front = None if name == "car-side-impact" else partial(_front, name)
    return BuiltIn.define(name, formula, bounds, n_obj, n_ineq, front=front)
