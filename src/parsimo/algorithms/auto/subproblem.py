"""The best point of a smooth model inside a box."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats

#: Values and their Jacobian at a point. The first row is minimized; the others hold at or below 0.
Model = Callable[[Floats], tuple[Floats, Floats]]

#: The price of breaking a limit, when every row is scaled to vary by about 1 across the box.
PRICE = 300.0


class Solution(NamedTuple):
    x: Floats
    #: What the objective would gain for each unit by which a limit were eased, in the model's units.
    multipliers: Floats


def solve(model: Model, start: Floats, low: Floats, high: Floats, iterations: int = 25) -> Solution:
    """SLSQP from `start`. If the limits cannot all hold in the box, it breaks them as little as it can.

    An axis with `low == high` stays fixed.
    """
    from scipy.optimize import minimize

    start = start.clip(low, high)
    free = np.flatnonzero(low < high)
    width, n = (high - low)[free], len(free)
    values, jacobian = model(start)
    if not n:
        return Solution(start, np.zeros(len(values) - 1))
    slopes = np.linalg.norm(jacobian[:, free] * width, axis=1)
    scale = 1 / (slopes + 1e-3 * slopes.max() + 1e-30)
    offset = values[0]

    # Each limit broken at the start gets a slack variable, so SLSQP always begins from a feasible point.
    broken = np.flatnonzero(values[1:] > 0)
    slack = np.eye(len(values) - 1)[:, broken]
    excess = (values * scale)[1:][broken]
    latest: dict[bytes, tuple[Floats, Floats]] = {}

    def point(u: Floats) -> Floats:
        x = start.copy()
        x[free] += u[:n] * width
        return x

    def scaled(u: Floats) -> tuple[Floats, Floats]:
        key = u.tobytes()
        if key not in latest:
            rows, slopes = model(point(u))
            latest.clear()
            latest[key] = rows * scale, slopes[:, free] * width * scale[:, None]
        return latest[key]

    prices = np.full(len(broken), PRICE)
    limits = {
        "type": "ineq",
        "fun": lambda u: slack @ u[n:] - scaled(u)[0][1:],
        "jac": lambda u: np.hstack([-scaled(u)[1][1:], slack]),
    }
    found = minimize(  # type: ignore[call-overload]
        lambda u: scaled(u)[0][0] - offset * scale[0] + prices @ u[n:],
        np.concatenate([np.zeros(n), excess]),
        jac=lambda u: np.concatenate([scaled(u)[1][0], prices]),
        method="SLSQP",
        bounds=[*zip((low - start)[free] / width, (high - start)[free] / width, strict=True)]
        + [(0, None)] * len(broken),
        constraints=[limits] if len(values) > 1 else [],
        options={"maxiter": iterations, "ftol": 1e-10},
    )
    multipliers = np.nan_to_num(found.multipliers).clip(0, PRICE) * scale[1:] / scale[0]
    return Solution(point(np.nan_to_num(found.x)).clip(low, high), multipliers)
