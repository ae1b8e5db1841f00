"""Classic design problems with one objective. A limit is written as a ratio where it has a natural scale."""

from typing import Any

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.variables import Integer

from .built_in import BuiltIn, Formula, columns
from .landscapes import total


def _welded_beam(X: Floats) -> Floats:
    """Coello's form, in inches and pounds."""
    weld, length, height, width = X.T
    load, span, young, shear_modulus = 6000, 14, 30e6, 12e6
    half_depth = (weld + height) / 2
    radius = np.hypot(length / 2, half_depth)
    polar_moment = 2 * np.sqrt(2) * weld * length * (length**2 / 12 + half_depth**2)
    direct, torsion = load / (np.sqrt(2) * weld * length), load * (span + length / 2) * radius / polar_moment
    shear = np.sqrt(direct**2 + direct * torsion * length / radius + torsion**2)
    buckling = 4.013 * young * height * width**3 / (6 * span**2)
    buckling *= 1 - height / (2 * span) * np.sqrt(young / (4 * shear_modulus))
    bar_cost = 0.04811 * height * width * (span + length)
    return columns(
        1.10471 * weld**2 * length + bar_cost,
        shear / 13600 - 1,
        6 * load * span / (width * height**2) / 30000 - 1,
        weld - width,
        (0.10471 * weld**2 + bar_cost) / 5 - 1,
        0.125 - weld,
        4 * load * span**3 / (young * height**3 * width) / 0.25 - 1,
        1 - buckling / load,
    )


def _pressure_vessel(X: Floats) -> Floats:
    """The two thicknesses are in sixteenths of an inch."""
    shell, head, radius, length = (X / [16, 16, 1, 1]).T
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    return columns(
        material + shell**2 * (3.1661 * length + 19.84 * radius),
        (0.0193 * radius - shell) / 3,
        (0.00954 * radius - head) / 3,
        1 - np.pi * radius**2 * (length + 4 / 3 * radius) / 1296000,
        length / 240 - 1,
    )


def _spring(X: Floats) -> Floats:
    wire, coil, turns = X.T
    # A coil as narrow as its wire has no finite stress, so that design fails.
    with np.errstate(divide="ignore"):
        shear = (4 * coil**2 - wire * coil) / (12566 * wire**3 * (coil - wire)) + 1 / (5108 * wire**2)
    return columns(
        (turns + 2) * coil * wire**2,
        1 - coil**3 * turns / (71785 * wire**4),
        shear - 1,
        1 - 140.45 * wire / (coil**2 * turns),
        (wire + coil) / 1.5 - 1,
    )


def _speed_reducer(X: Floats) -> Floats:
    """Golinski's gearbox. The number of teeth may stay real, as it is best at its bound."""
    face, module, teeth, length1, length2, shaft1, shaft2 = X.T
    pinion = module * teeth
    weight = (
        0.7854 * face * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
        - 1.508 * face * (shaft1**2 + shaft2**2)
        + 7.4777 * (shaft1**3 + shaft2**3)
        + 0.7854 * (length1 * shaft1**2 + length2 * shaft2**2)
    )
    ratios = [
        27 / (face * module * pinion),
        397.5 / (face * pinion**2),
        1.93 * length1**3 / (pinion * shaft1**4),
        1.93 * length2**3 / (pinion * shaft2**4),
        np.sqrt((745 * length1 / pinion) ** 2 + 16.9e6) / (110 * shaft1**3),
        np.sqrt((745 * length2 / pinion) ** 2 + 157.5e6) / (85 * shaft2**3),
        pinion / 40,
        5 * module / face,
        face / (12 * module),
        (1.5 * shaft1 + 1.9) / length1,
        (1.1 * shaft2 + 1.9) / length2,
    ]
    return columns(weight, *(ratio - 1 for ratio in ratios))


def _three_bar_truss(X: Floats) -> Floats:
    """The load equals the allowed stress, so each stress is its own ratio."""
    outer, middle = X.T
    root2 = np.sqrt(2)
    stiffness = root2 * outer**2 + 2 * outer * middle
    stresses = (root2 * outer + middle) / stiffness, middle / stiffness, 1 / (outer + root2 * middle)
    return columns(100 * (2 * root2 * outer + middle), *(stress - 1 for stress in stresses))


def _truss_geometry() -> tuple[Floats, Floats]:
    """The lengths of the ten bars, and how much each stretches as the four free joints move."""
    joints = 360.0 * np.array([(2, 1), (2, 0), (1, 1), (1, 0), (0, 1), (0, 0)])
    start, end = np.array([(4, 2), (2, 0), (5, 3), (3, 1), (2, 3), (0, 1), (4, 3), (5, 2), (2, 1), (3, 0)]).T
    incidence = np.eye(6)[end] - np.eye(6)[start]
    spans = incidence @ joints
    lengths = np.hypot(*spans.T)
    return lengths, (incidence[:, :4, None] * spans[:, None, :]).reshape(10, 8) / lengths[:, None]


BAR_LENGTHS, BAR_STRETCH = _truss_geometry()


def _ten_bar_truss(areas: Floats) -> Floats:
    """100 kips hang from both lower joints. No stress may pass 25 ksi, and no joint may move 2 in."""
    young, density = 1e4, 0.1
    loads = np.array([0, 0, 0, -100.0, 0, 0, 0, -100.0])[:, None]
    stiffness = BAR_STRETCH.T @ ((young * areas / BAR_LENGTHS)[:, :, None] * BAR_STRETCH)
    moves = np.linalg.solve(stiffness, loads)
    stresses = young * (BAR_STRETCH @ moves)[:, :, 0] / BAR_LENGTHS
    weight = density * total(areas * BAR_LENGTHS)
    return np.column_stack([weight, abs(stresses) / 25 - 1, abs(moves[:, :, 0]) / 2 - 1])


#: The formula, the bounds, the number of inequalities and the best known value.
MEMBERS: dict[str, tuple[Formula, list[Any], int, float]] = {
    "welded-beam": (_welded_beam, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 7, 1.7248523),
    "pressure-vessel": (_pressure_vessel, [(1, 99)] * 2 + [(10, 200)] * 2, 4, 5885.3328),
    "pressure-vessel-integer": (_pressure_vessel, [Integer(1, 99)] * 2 + [(10, 200)] * 2, 4, 6059.7143),
    "spring": (_spring, [(0.05, 2), (0.25, 1.3), (2, 15)], 4, 0.012665233),
    "speed-reducer": (
        _speed_reducer,
        [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
        11,
        2994.4711,
    ),
    "three-bar-truss": (_three_bar_truss, [(0.001, 1)] * 2, 3, 263.89584),
    "ten-bar-truss": (_ten_bar_truss, [(0.1, 35)] * 10, 18, 5060.8537),
}


def build(name: str) -> BuiltIn:
    formula, bounds, n_ineq, best_known = MEMBERS[name]
    return BuiltIn.define(name, formula, bounds, n_ineq=n_ineq, best_known=best_known)
