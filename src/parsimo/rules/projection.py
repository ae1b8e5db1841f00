"""Projects designs onto the rules, along variables that are real or are taken to be."""

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.expressions import EQUALITY_TOLERANCE

from .system import System

_NEWTON_STEPS, _CONJUGATE_STEPS = 14, 64
_PROBE, _OVERSHOOT = 1e-6, 1e-9
_HUGE = 1e100


def relaxed(system: System, V: Floats) -> Floats:
    """As if every variable were real."""
    return _projected(system, V, 1.0 * system.coordinates.is_free, is_rounded=False)


def settled(system: System, V: Floats, ease: Floats | float = 1.0) -> Floats:
    """With only the real variables moved, each the more for its `ease`."""
    c = system.coordinates
    return c.rounded(_projected(system, V, c.is_real * ease, is_rounded=True)) if c.is_real.any() else V


def _projected(system: System, V: Floats, ease: Floats, is_rounded: bool) -> Floats:
    """Gauss-Newton steps of least length onto the rules that are broken, keeping to those already met."""
    c, V, ease = system.coordinates, V.copy(), np.broadcast_to(ease, V.shape)
    rows, is_active = np.arange(len(V)), np.zeros((len(V), len(system.upper)), bool)
    # An equality is aimed at itself, and a band that the user widened at its nearer edge.
    is_band = system.upper > EQUALITY_TOLERANCE
    is_exact = np.isfinite(system.lower) & ~is_band
    clearance = np.zeros(is_active.shape)
    if not is_rounded and system.is_strict.any():  # a < b leaves a whole level between them
        jumps = abs(system.changes(V, system.differences(V), V + c.steps))
        clearance = system.is_strict * np.nan_to_num(system.by_row(jumps) / system.by_row(np.sign(jumps)))
    for step in range(_NEWTON_STEPS):
        differences = system.differences(c.rounded(V[rows]) if is_rounded else V[rows]) + clearance[rows]
        broken = system.breaks(differences) & ~np.isnan(differences)
        going = broken.any(axis=1)
        rows, differences, broken = (
            rows[going],
            np.nan_to_num(differences[going], posinf=0, neginf=0),
            broken[going],
        )
        if not len(rows):
            break
        now, scale = V[rows], c.scale(V[rows])
        probe = np.where(now - c.low < c.high - now, _PROBE, -_PROBE)
        slopes = system.changes(now, system.differences(now), now + probe * scale) / probe[:, system.variable]
        slopes = np.nan_to_num(slopes, posinf=0, neginf=0) * ease[rows][:, system.variable]
        sizes = np.sqrt(system.by_row(slopes**2)).clip(min=1e-150)
        slopes /= sizes[:, system.row]

        # Aiming ever further inside gets past curvature and a template's rounding.
        inside = _OVERSHOOT * 4.0**step
        side = np.where(np.isfinite(system.lower), np.sign(differences), 1)
        margin = np.where(is_band, np.minimum(inside, system.upper / sizes), inside)
        gaps = np.where(
            is_exact, differences / sizes, (differences - side * system.upper) / sizes + side * margin
        )
        is_active[rows] = broken | is_exact | (is_active[rows] & (side * gaps > 0))
        gaps = np.where(is_active[rows] & (sizes > 1e-150), gaps, 0).clip(-_HUGE, _HUGE)
        slopes *= is_active[rows][:, system.row]

        at_low, at_high = (now <= c.low) & (step > 0), (now >= c.high) & (step > 0)
        move = _least_move(system, slopes, gaps)
        if (blocked := (at_low & (move < 0)) | (at_high & (move > 0))).any():
            move = _least_move(system, slopes * ~blocked[:, system.variable], gaps)
        if is_rounded and step > 4 and step % 2:  # full steps can jump to and fro over a printed digit
            move /= 2 + step % 3
        move = move.clip(-2, 2) * ease[rows] * scale
        V[rows] = np.where(c.log, now * np.exp(move / now), now + move).clip(c.low, c.high)
    return V


def _least_move(system: System, slopes: Floats, gaps: Floats) -> Floats:
    """The shortest move that closes the gaps, by conjugate gradients on least squares (CGLS)."""

    def squared(values: Floats) -> Floats:
        return (values**2).cumsum(axis=1)[:, -1:]  # unlike a sum, it rounds alike in any batch

    residual, (move, direction) = -gaps, np.zeros((2, len(gaps), len(system.coordinates.low)))
    previous, floor = np.full((len(gaps), 1), np.inf), 1e-24 * squared(gaps)
    for _ in range(min(_CONJUGATE_STEPS, gaps.shape[1])):
        gradient = system.by_variable(slopes * residual[:, system.row])
        steepness = squared(gradient)
        if not (going := steepness > floor).any():
            break
        direction = gradient + np.where(going, steepness / previous, 0) * direction
        effect = system.by_row(slopes * direction[:, system.variable])
        length = np.where(going, steepness / squared(effect).clip(min=1e-300), 0)
        move, residual, previous = move + length * direction, residual - length * effect, steepness
    return np.nan_to_num(move)
