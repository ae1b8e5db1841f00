"""Moves points that break a written rule onto it, since sampling alone never meets a tight one."""

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.definition import Definition

_STEPS = 12
_PROBE = 1e-6
_OVERSHOOT = 1e-9


def repaired(U: Floats, definition: Definition) -> Floats:
    """Newton steps on the worst broken rule, along the real variables. A row may stay broken."""
    space = definition.space
    in_rules = definition.rule_variables
    axes = [axis for axis, name in enumerate(space.axes) if name in in_rules and not space.levels[axis]]
    if not axes:
        return U
    U = U.clip(0, 1)
    rows = np.arange(len(U))
    for _ in range(_STEPS):
        excess = definition.rule_excess(space.from_unit(U[rows]))
        broken = (excess > 0).any(axis=1) & np.isfinite(excess).all(axis=1)
        rows, excess = rows[broken], excess[broken]
        if not len(rows):
            break
        worst = np.arange(len(rows)), excess.argmax(axis=1)
        slopes = np.zeros((len(rows), U.shape[1]))
        for axis in axes:
            probes = U[rows]
            step = np.where(probes[:, axis] < 0.5, _PROBE, -_PROBE)
            probes[:, axis] += step
            slopes[:, axis] = (definition.rule_excess(space.from_unit(probes))[worst] - excess[worst]) / step
        blocked = ((U[rows] <= 0) & (slopes > 0)) | ((U[rows] >= 1) & (slopes < 0))
        slopes[blocked | ~np.isfinite(slopes)] = 0
        steepness = np.linalg.norm(slopes, axis=1).clip(min=1e-150)
        length = (excess[worst] / steepness + _OVERSHOOT).clip(max=len(axes))
        U[rows] = (U[rows] - slopes * (length / steepness)[:, None]).clip(0, 1)
    return U
