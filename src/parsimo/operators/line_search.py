"""Global search on many lines at once, each from all its samples so far.

It alternates parabolic steps with the interval splitting of STEP, as in Baudis and Posik's Brent-STEP (2015),
and adds a step along the envelope of the local minima, which finds the bottom of a rippled bowl.
"""

import numpy as np

from parsimo.core.arrays import Bools, Floats

#: Gains below this share of a line's range of values are not worth an evaluation.
PRECISION = 1e-7
#: STEP looks for a value this share of the range below the best.
AMBITION = 0.003
#: A line with one valley in this many samples is taken to have no other.
SURVEYED = 9
#: A line with several valleys gets twice this many samples, and is left after this many without a gain.
PATIENCE = 28
#: The first step from the best sample, when there is no time to look for other valleys.
NUDGE = 0.02


def parabola(T: Floats, Y: Floats) -> tuple[Floats, Floats]:
    """The slope at the middle sample and the coefficient of t^2, for three samples along the last axis."""
    with np.errstate(all="ignore"):
        left = (Y[..., 1] - Y[..., 0]) / (T[..., 1] - T[..., 0])
        right = (Y[..., 2] - Y[..., 1]) / (T[..., 2] - T[..., 1])
        bend = (right - left) / (T[..., 2] - T[..., 0])
        return left + bend * (T[..., 1] - T[..., 0]), bend


def vertex(T: Floats, Y: Floats) -> tuple[Floats, Floats]:
    """The place and value of the minimum of the `parabola`; NaN where it has none."""
    slope, bend = parabola(T, Y)
    with np.errstate(all="ignore"):
        step = -slope / (2 * np.where(bend > 0, bend, np.nan))
        return T[..., 1] + step, Y[..., 1] + slope * step / 2


def on_cells(t: Floats, spacing: Floats) -> Floats:
    """`t` clipped to [0, 1] and, where `spacing` is above 0, moved to the middle of its cell of that width."""
    cell = np.where(spacing > 0, spacing, 1)
    return np.where(spacing > 0, (np.floor(t.clip(0, 1 - 1e-9) / cell) + 0.5) * cell, t.clip(0, 1))


def next_on_lines(T: Floats, Y: Floats, spacing: Floats, hurry: bool = False) -> Floats:
    """The next place in [0, 1] to sample on each line, or NaN for a line that is finished.

    A row of T holds a line's samples in the order taken: at least three, both ends among them, padded with NaN.
    NaN in Y is a failure. A line with a `spacing` above 0 has values only in the middles of cells that wide.
    In a `hurry`, the best valley is followed to its bottom before any other is sought.
    """
    rows, count = np.arange(len(T)), (~np.isnan(T)).sum(axis=1)
    low, high = np.fmin.reduce(Y, axis=1, keepdims=True), np.fmax.reduce(Y, axis=1, keepdims=True)
    Y = np.nan_to_num((Y - low) / np.where(high > low, high - low, 1), nan=1.0)
    since_gain = count - (Y < 1e-4).argmax(axis=1)
    order = T.argsort(axis=1)
    T, Y = np.take_along_axis(T, order, 1), np.take_along_axis(np.where(np.isnan(T), np.inf, Y), order, 1)

    walled = np.pad(Y, ((0, 0), (1, 1)), constant_values=np.inf)
    valleys = (walled[:, :-2] > Y) & (walled[:, 2:] >= Y)
    places, depths = T.copy(), np.where(valleys, Y, np.inf)
    bottoms, predicted = vertex(_triples(T), _triples(Y))
    bracketed = valleys[:, 1:-1] & np.isfinite(predicted)
    np.copyto(places[:, 1:-1], bottoms, where=bracketed)
    np.copyto(depths[:, 1:-1], predicted, where=bracketed)

    def usable(t: Floats, least_gap: float = 1e-9) -> Floats:
        t = on_cells(t, spacing)
        gap = np.fmin.reduce(abs(T - t[:, None]), axis=1)
        return np.where(gap > np.maximum(0.6 * spacing, least_gap), t, np.nan)

    deepest = depths.argmin(axis=1)
    refine = usable(np.where(depths[rows, deepest] < -PRECISION, places[rows, deepest], np.nan))
    unresolved = valleys & (Y - depths.clip(max=1) > AMBITION / 10)
    explore = usable(_split(T, Y, places, unresolved, spacing))
    if hurry:
        choices = [np.where(count > 3, usable(_nudge(T, Y)), np.nan), refine, explore]
    else:
        three = rows[:, None], depths.argsort(axis=1)[:, :3]
        rival = usable(
            np.where(unresolved[three], places[three], np.nan)[rows, unresolved[three].argmax(axis=1)]
        )
        envelope = usable(vertex(places[three], depths[three])[0], 0.002)
        beyond = usable(2 * places[three][:, 0] - places[three][:, 1], 0.004)
        envelope = np.where(np.isnan(envelope), beyond, envelope)
        turn = np.where(count == 3, 0, np.where(count < SURVEYED, 1, count % 4))
        choices = [np.where(turn == 0, refine, np.nan), np.where(turn == 3, envelope, np.nan)]
        choices += [np.where(turn % 2, np.nan, rival), explore, refine]
    t = choices.pop()
    for choice in reversed(choices):
        t = np.where(np.isnan(choice), t, choice)

    one_valley = (valleys.sum(axis=1) == 1) & (count >= SURVEYED) & np.isnan(refine)
    finished = (
        (one_valley & (since_gain > 3)) | (np.minimum(since_gain, count / 2) > PATIENCE) | ~(high > low)[:, 0]
    )
    return np.where(finished, np.nan, t)


def _triples(A: Floats) -> Floats:
    return np.stack([A[:, :-2], A[:, 1:-1], A[:, 2:]], axis=-1)


def _split(T: Floats, Y: Floats, places: Floats, unresolved: Bools, spacing: Floats) -> Floats:
    """A point in the interval where the gentlest parabola could dip below the best value."""
    width, rise = np.diff(T, axis=1), np.sqrt(Y + AMBITION)
    ease = np.where(width > 1.5 * spacing[:, None], width / (rise[:, :-1] + rise[:, 1:]), 0)
    rows, left = np.arange(len(T)), ease.argmax(axis=1)
    start, end = T[rows, left], T[rows, left + 1]
    t = start + 0.47 * (end - start)  # off the middle, so that a regular ripple cannot hide
    for side in (left, left + 1):
        bottom = places[rows, side]
        inside = abs(bottom - (start + end) / 2) < 0.45 * (end - start) - spacing
        t = np.where(unresolved[rows, side] & inside, bottom, t)
    return np.asarray(t)


def _nudge(T: Floats, Y: Floats) -> Floats:
    """A short step from the best sample, if it has no close neighbour on one side."""
    rows, best = np.arange(len(T)), Y.argmin(axis=1)
    gaps = np.nan_to_num(np.diff(T, axis=1, prepend=np.nan, append=np.nan))
    left, right = gaps[rows, best], gaps[rows, best + 1]
    step = np.where(right > left, NUDGE, -NUDGE)
    return np.where(np.maximum(left, right) > 2.5 * NUDGE, T[rows, best] + step, np.nan)
