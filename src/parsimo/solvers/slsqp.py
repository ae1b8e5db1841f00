"""The best point of a smooth model inside a box and an ellipsoid, by SciPy's SLSQP."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats

#: Values and their Jacobian at a point. The first row is minimized; the others hold at or below 0.
Model = Callable[[Floats], tuple[Floats, Floats]]

#: The price of breaking a limit, when every row is scaled to vary by about 1 across the region.
PRICE = 300.0
#: A solution lies this far inside its limits, which the tolerance would otherwise leave just broken.
TOLERANCE, CLEARANCE = 1e-6, 4e-6
#: The tolerance where there are no limits to meet.
LOOSE = 1e-3


class Solution(NamedTuple):
    x: Floats
    #: What the objective would gain for each unit by which a limit were eased, in the model's units.
    multipliers: Floats


class Ellipsoid(NamedTuple):
    """The points whose offset d from the centre has d . metric . d <= 1."""

    centre: Floats
    metric: Floats

    def lengths(self, X: Floats) -> Floats:
        offsets = X - self.centre
        return np.asarray(np.sqrt(np.vecdot(offsets @ self.metric, offsets).clip(0)))


def solve(
    model: Model,
    start: Floats,
    low: Floats,
    high: Floats,
    iterations: int = 25,
    region: Ellipsoid | None = None,
    hessian: Floats | None = None,
    pieces: int = 1,
) -> Solution:
    """SLSQP from `start`. If the limits cannot all hold, it breaks them as little as it can.

    An axis with `low == high` stays fixed. `hessian`, an estimate of the objective's over the length of its
    gradient, saves iterations. The objective is the highest of the first `pieces` rows.
    """
    from scipy.optimize import Bounds, minimize

    start = start.clip(low, high)
    free = np.flatnonzero(low < high)
    if pieces > 1:  # its epigraph: one more unknown is minimized, and must lie above each piece
        model = _with_blank_objective(model)
    values, jacobian = model(start)
    above = pieces * (pieces > 1)
    n, m = len(free), len(values) - 1
    if not n:
        return Solution(start, np.zeros(m - above))

    # SLSQP begins with a unit Hessian, so it gets coordinates in which the region is round.
    metric = np.diag((high - low)[free] ** -2.0) if region is None else region.metric[np.ix_(free, free)]
    basis = _whitening(metric)
    room = np.concatenate([(start - low)[free], (high - start)[free]])
    in_reach = (room < 2 * np.tile(np.linalg.norm(basis, axis=1), 2)) | (region is None)
    if hessian is not None:
        basis = _newtonian(basis, jacobian[0, free], hessian[np.ix_(free, free)] * _length(jacobian[0]))
    slopes = np.linalg.norm(jacobian[:, free] @ basis, axis=1)
    slopes[1 + above :] += abs(values[1 + above :]) / 10  # a far, flat limit would otherwise look enormous
    scale = 1 / (slopes + 1e-9 * slopes.max() + 1e-30)
    scale[: 1 + above] = scale[: 1 + above].min()
    walls = np.linalg.norm(basis, axis=1)
    room = (room / np.tile(walls, 2))[in_reach]
    normals = (np.vstack([basis, -basis]) / np.tile(walls, 2)[:, None])[in_reach]

    # Each limit broken at the start gets a slack variable, so SLSQP always begins from a feasible point.
    broken = above + np.flatnonzero((values * scale)[1 + above :] > -CLEARANCE)
    prices, size = np.full(len(broken), PRICE), 1 + m + len(room) + (region is not None)
    template, slacks = np.zeros((size, n + len(broken) + bool(above))), n + np.arange(len(broken))
    template[0, slacks], template[1 + broken, slacks] = prices, -1
    if above:
        template[: 1 + above, -1] = [1] + [-1] * above
    first = np.concatenate([np.zeros(n), (values * scale)[1 + broken] + CLEARANCE, [0.0] * bool(above)])
    template[1 + m : 1 + m + len(room), :n] = -normals
    offset = np.concatenate([[values[0] * scale[0]], np.zeros(m), room, [1.0] * (region is not None)])
    offset[1 : 1 + m] = -CLEARANCE
    offset[1 : 1 + above] = values[1 : 1 + above].max(initial=-np.inf) * scale[0]
    latest: dict[bytes, tuple[Floats, Floats]] = {}

    def point(u: Floats) -> Floats:
        x = start.copy()
        x[free] += basis @ u[:n]
        return x

    def scaled(u: Floats) -> tuple[Floats, Floats]:
        if (key := u.tobytes()) not in latest:
            x = point(u)
            modelled, gradients = (
                model(np.minimum(np.maximum(x, low), high)) if u[:n].any() else (values, jacobian)
            )
            rows, slopes = template @ u - offset, template.copy()
            rows[: 1 + m] += modelled * scale
            slopes[: 1 + m, :n] = gradients[:, free] @ basis * scale[:, None]
            if region is not None:
                pull = region.metric @ (x - region.centre)
                rows[-1] += pull @ (x - region.centre)
                slopes[-1, :n] = 2 * pull[free] @ basis
            latest.clear()
            is_defined = math.isfinite(rows.sum() + slopes.sum())
            latest[key] = (rows, slopes) if is_defined else (np.full(size, 1e9), template)
        return latest[key]

    # The ellipsoid has no slope at its centre, so only a box holds the first step near it.
    extent = (
        np.full(n, np.inf)
        if region is None
        else 1.2 * np.sqrt(np.linalg.inv(basis.T @ metric @ basis).diagonal())
    )
    lower = np.concatenate([-extent, np.zeros(len(broken)), [-np.inf] * bool(above)])
    found = minimize(  # type: ignore[call-overload]
        lambda u: scaled(u)[0][0],
        first,
        jac=lambda u: scaled(u)[1][0].copy(),
        method="SLSQP",
        bounds=Bounds(lower, np.append(extent, np.full(len(first) - n, np.inf))),
        constraints={"type": "ineq", "fun": lambda u: -scaled(u)[0][1:], "jac": lambda u: -scaled(u)[1][1:]},
        options={"maxiter": iterations, "ftol": TOLERANCE if m else LOOSE},
    )
    x = point(np.nan_to_num(found.x))
    if region is not None and (length := region.lengths(x)) > 1.05:  # the iterations ran out
        x[free] = (region.centre + (x - region.centre) / length)[free]
    # The bounds are rows here, and hold only to rounding.
    reach = np.zeros(len(x))
    reach[free] = 1e-8 * walls
    x = np.where(x - low < reach, low, np.where(high - x < reach, high, x))
    multipliers = np.nan_to_num(found.multipliers[:m]).clip(0, PRICE) * scale[1:] / scale[0]
    return Solution(x, multipliers[above:])


def _with_blank_objective(model: Model) -> Model:
    def padded(x: Floats) -> tuple[Floats, Floats]:
        values, jacobian = model(x)
        return np.append(0, values), np.vstack([np.zeros(len(x)), jacobian])

    return padded


def _length(vector: Floats) -> float:
    return float(np.linalg.norm(vector)) + 1e-100


def _newtonian(basis: Floats, gradient: Floats, hessian: Floats) -> Floats:
    """Coordinates in which a unit step down the slope is Newton's, damped to stay within a unit of `basis`."""
    slope = _length(gradient @ basis)
    bends, axes = np.linalg.eigh(basis.T @ hessian @ basis / slope)
    basis = basis @ axes / np.sqrt(1 + abs(bends).clip(max=1e12))
    return np.asarray(basis * max(_length(gradient @ basis) / slope, 1e-3))


def _whitening(metric: Floats) -> Floats:
    """A matrix B for which B' . metric . B is the identity."""
    units = np.sqrt(metric.diagonal())
    spectrum, axes = np.linalg.eigh(metric / np.outer(units, units))
    return np.asarray(axes / np.sqrt(spectrum.clip(1e-14)) / units[:, None])
