"""Selection guided by reference vectors (Cheng, Jin, Olhofer and Sendhoff, 2016)."""

import numpy as np

from parsimo.core.arrays import Floats, Ints

_TINY = 1e-12
#: How many cosines are held at once, so that they stay in the cache.
_BLOCK = 1 << 16


def unit_rows(A: Floats) -> Floats:
    """The rows scaled to length 1. A zero row stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", A, A))
    return np.asarray(A / np.where(lengths > 0, lengths, 1)[:, None])


def adapted(vectors: Floats, F: Floats) -> Floats:
    """The vectors stretched to the range of each objective in F."""
    spans = np.ptp(F, axis=0)
    return unit_rows(vectors * np.maximum(spans / (spans.max() or 1), _TINY))


def nearest_vectors(directions: Floats, vectors: Floats, skip_own: bool = False) -> tuple[Ints, Floats]:
    """For each unit row, the vector at the smallest angle, and that angle.

    `skip_own` is for the vectors among themselves.
    """
    if len(vectors) > 2_000 and vectors.shape[1] <= 5:  # here a tree beats trying every pair
        from scipy.spatial import KDTree

        nearest = np.ravel(KDTree(vectors).query(directions, [1 + skip_own])[1])
    else:
        nearest = np.empty(len(directions), dtype=np.intp)
        rows, columns = max(_BLOCK // len(vectors), 16), np.ascontiguousarray(vectors.T)
        for start in range(0, len(directions), rows):
            cosines = directions[start : start + rows] @ columns
            if skip_own:
                np.fill_diagonal(cosines[:, start:], -1)
            cosines.argmax(axis=1, out=nearest[start : start + rows])
    # The chord keeps the digits of a small angle, which the cosine loses.
    chords = directions - vectors[nearest]
    return nearest, 2 * np.arcsin(np.sqrt(np.einsum("ij,ij->i", chords, chords)).clip(max=2) / 2)


def neighbour_angles(vectors: Floats) -> Floats:
    """RVEA's gamma: the smallest angle from each vector to another."""
    return np.maximum(nearest_vectors(vectors, vectors, skip_own=True)[1], _TINY)


def angle_penalized_survivors(
    F: Floats, vectors: Floats, gamma: Floats, pressure: float, violation: Floats | None = None
) -> Ints:
    """One row for each vector that has any: the least violation, then the least angle-penalized distance.

    `pressure`, from 0 to 1, moves the weight from convergence to spread. RVEA sets it to progress ** alpha.
    """
    translated = F - F.min(axis=0)
    translated /= translated.max() or 1  # squares of large values would overflow
    directions = unit_rows(translated)
    owner, angle = nearest_vectors(directions, vectors)
    length = np.einsum("ij,ij->i", translated, directions)
    distance = (1 + F.shape[1] * pressure * angle / gamma[owner]) * length
    order = distance.argsort(kind="stable") if violation is None else np.lexsort((distance, violation))
    first = np.full(len(vectors), len(F))
    np.minimum.at(first, owner[order], np.arange(len(F)))
    return np.asarray(order[first[first < len(F)]])
