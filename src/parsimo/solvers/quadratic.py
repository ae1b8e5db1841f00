"""The best step of quadratic models inside a box. SLSQP would take a hundred times as long at 100 variables."""

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.models.quadratics import Quadratics

from .interior_point import interior_point
from .slsqp import PRICE, Solution

ITERATIONS = 70


def solve_quadratics(model: Quadratics, low: Floats, high: Floats) -> Solution:
    """Minimize the first output, with the others at or below 0 as far as the box allows.

    An axis with `low == high` stays fixed.
    """
    free = low < high
    if not free.any():
        return Solution(low, np.zeros(len(model.value) - 1))
    radius, middle = (high - low)[free] / 2, (high + low) / 2
    reach = model.reach(np.maximum(-low, high))
    scale = 1 / np.where(reach > 1e-200, reach, 1)
    model = model.pick(np.arange(len(scale)), scale)
    model = model._replace(value=np.append(0, model.value[1:].clip(-1e3, 1e3)))
    value, gradient = model.predict(middle[None])[0], (model.gradient + model.bend(middle))[:, free]
    boxed = Quadratics(
        value,
        gradient * radius,
        model.diagonal[:, free] * radius**2,
        model.vectors[..., free] * radius,
        model.weights,
    )

    def evaluate(z: Floats) -> tuple[Floats, Floats]:
        bend = boxed.bend(z)
        return boxed.value + (boxed.gradient + bend / 2) @ z, boxed.gradient + bend

    z, multipliers = interior_point(
        evaluate, lambda _, shares: boxed.hessian(np.append(1, shares)), -middle[free] / radius, ITERATIONS
    )
    middle[free] += radius * np.where(abs(z) > 1 - 2e-5, np.sign(z), z)
    return Solution(middle.clip(low, high), multipliers.clip(0, PRICE) * scale[1:] / scale[0])
