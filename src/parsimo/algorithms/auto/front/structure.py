"""Reads a problem's structure from probes. Every test allows for noise, and ignores units and offsets."""

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints

#: A change counts if it exceeds this many standard deviations of the noise, which is itself only estimated.
SIGNIFICANT = 6.0
#: Beyond this many, nearly every variable trades a little, and only the strongest count.
MOST_TRADE_OFFS = 40
#: The order of two settings must turn round by this share of their spread to show a link.
LINKED = 0.02


def significant(changes: Floats, noise: Floats) -> Floats:
    """The changes, with 0 for those that noise or a failure could explain."""
    return np.where(abs(changes) > SIGNIFICANT * noise, changes, 0)


def effect_sizes(changes: Floats) -> Floats:
    """A unit for each objective (the last axis): the median of its changes that are not 0."""
    columns = abs(changes).reshape(-1, changes.shape[-1]).T
    return np.array([np.median(column[column > 0]) if column.any() else 1.0 for column in columns])


def trade_off_variables(ends: Floats, noise: Floats) -> Ints:
    """`ends` is (variables, 2, objectives): what moving each variable alone to either end changes."""
    moves = significant(np.concatenate([ends, ends[:, :1] - ends[:, 1:]], axis=1), noise)
    moves = moves / np.maximum(abs(moves).max(axis=(0, 1)), 1e-300)
    against = np.minimum(moves.max(axis=2), -moves.min(axis=2)).clip(0).max(axis=1)
    found = np.flatnonzero(against > 0)
    if len(found) > MOST_TRADE_OFFS:
        found = np.sort(np.argsort(-against)[: 2 * ends.shape[2]])
        found = found[against[found] > 0]
    return found


def blocks(touches: Bools) -> list[tuple[Ints, Bools]]:
    """Groups of variables (rows) that share no objective (columns) with each other, with their objectives."""
    reach = touches.T @ touches
    for _ in range(len(reach).bit_length()):
        reach = reach @ reach
    return [(np.flatnonzero(touches @ shared), shared) for shared in np.unique(reach, axis=0) if shared.any()]


def reversals(here: Floats, there: Floats, noise: Floats) -> Floats:
    """How far the order of some settings (rows) differs between this place and each of some others.

    Weights and monotone transforms keep that order, so a reversal means that the best setting moves.
    """

    def gaps(F: Floats) -> Floats:
        pairs = significant(F[..., :, None, :] - F[..., None, :, :], noise)
        return np.asarray(pairs / np.maximum(abs(pairs).max(axis=(-3, -2), keepdims=True), 1e-300))

    a, b = gaps(here), gaps(there)
    return np.asarray((np.minimum(abs(a), abs(b)) * (a * b < 0)).max(axis=(-3, -2)).sum(axis=-1))


def way_along(F: Floats) -> Floats:
    """For the designs along one trade-off variable, the shares of the way that their objectives travel."""
    spans = np.ptp(F, axis=0)
    steps = np.linalg.norm(np.diff(F, axis=0) / np.where(spans > 0, spans, 1), axis=1)
    return np.asarray(np.append(0, steps.cumsum()) / max(steps.sum(), 1e-300))
