"""Local principal component analysis (Kambhatla and Leen, 1997): points as a few noisy, flat patches."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import eigh

from parsimo.core.arrays import Floats

MOST_ROUNDS = 50
#: How far samples reach past each end of a patch, as a share of its length.
EXTENSION = 0.25


class Patch(NamedTuple):
    mean: Floats
    #: Orthonormal rows, then zero rows for the dimensions that its members do not span.
    axes: Floats
    #: The members' extent along each axis.
    low: Floats
    high: Floats
    #: The standard deviation in each direction off the patch.
    noise: float


def fit(X: Floats, clusters: int, dimension: int, rng: Generator) -> list[Patch]:
    """Seed the patches with the first rows; then, in turn, give each row to its nearest, and refit."""
    dimension = min(dimension, X.shape[1])
    patches = [_patch(x[None], dimension) for x in X[:clusters]]
    centre = X.mean(axis=0)
    centred = X - centre
    distances = np.array([_relative_distances(centred, centre, patch) for patch in patches])
    owners = np.full(len(X), -1)
    for _ in range(MOST_ROUNDS):
        before, owners = owners, distances.argmin(axis=0)
        moved = before != owners
        if not moved.any():
            break
        for k in range(len(patches)):
            members = owners == k
            if not members.any():
                members[rng.integers(len(X))] = True
            elif not (moved & (members | (before == k))).any():
                continue
            patches[k] = _patch(X[members], dimension)
            distances[k] = _relative_distances(centred, centre, patches[k])
    return patches


def _patch(members: Floats, dimension: int) -> Patch:
    mean = members.mean(axis=0)
    offsets = members - mean
    n, n_var = offsets.shape
    # The smaller of the two products has the same leading eigenvalues.
    product = offsets @ offsets.T if n < n_var else offsets.T @ offsets
    leading = max(len(product) - dimension, 0), len(product) - 1
    scatter, vectors = eigh(product, subset_by_index=leading, driver="evx", check_finite=False)
    scatter, vectors = scatter[::-1].clip(min=0), vectors[:, ::-1].T
    rank = int((scatter > 1e-12 * scatter[0]).sum())
    axes = np.zeros((dimension, n_var))
    axes[:rank] = vectors[:rank] @ offsets / np.sqrt(scatter[:rank, None]) if n < n_var else vectors[:rank]
    along = offsets @ axes.T
    off_the_patch = max(product.trace() - scatter.sum(), 0)
    variance = off_the_patch / (n - 1) / max(n_var - dimension, 1) if n > 1 else 1.0
    return Patch(mean, axes, along.min(axis=0), along.max(axis=0), float(np.sqrt(variance)))


def _relative_distances(centred: Floats, centre: Floats, patch: Patch) -> Floats:
    """Each row's squared distance from the patch's plane, less its squared distance from `centre`."""
    mean = patch.mean - centre
    products = centred @ np.vstack([mean, patch.axes]).T
    along = products[:, 1:] - patch.axes @ mean
    return np.asarray(mean @ mean - 2 * products[:, 0] - (along**2).sum(axis=1))


def sample(patches: list[Patch], n: int, rng: Generator) -> Floats:
    """Points drawn uniformly on the extended patches, in proportion to their volumes, plus their noise."""
    volumes = np.array([np.prod(patch.high - patch.low) for patch in patches])
    odds = volumes if volumes.any() else np.ones(len(patches))
    owners = rng.choice(len(patches), n, p=odds / odds.sum())
    X = rng.standard_normal((n, len(patches[0].mean)))
    for k, patch in enumerate(patches):
        rows = np.flatnonzero(owners == k)
        shares = rng.uniform(-EXTENSION, 1 + EXTENSION, (len(rows), len(patch.axes)))
        along = patch.low + shares * (patch.high - patch.low)
        X[rows] = patch.mean + along @ patch.axes + patch.noise * X[rows]
    return X
