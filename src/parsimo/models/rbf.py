"""Interpolation by the cubic radial basis function r^3 with a linear tail.

The textbook system [[K, P], [P', 0]] is indefinite. Eliminating the tail through D + 1 anchor points leaves
a smaller, positive definite one, whose Cholesky factor costs about a third as much and serves every output.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from parsimo.core.arrays import Floats, Ints

from .distances import dual, lift

#: The scaled inputs count as flat in a direction in which they spread less than this.
FLAT = 1e-9
#: A pivot below this share of the largest kernel value is rounding noise: its point repeats others.
REPEAT = 1e-15
#: Predictions go by blocks of this many kernel values, which stay in the processor's cache.
BLOCK = 50_000


class Scaling(NamedTuple):
    """The map that sends the extremes of each column to -1 and 1, and a flat column to 0."""

    middle: Floats
    half_range: Floats
    factor: Floats

    @classmethod
    def of(cls, A: Floats) -> "Scaling":
        low, high = A.min(axis=-2) / 2, A.max(axis=-2) / 2
        half_range = high - low
        return cls(low + high, half_range, 1 / np.where(half_range > 1e-300, half_range, np.inf))

    def part(self, columns: slice) -> "Scaling":
        return Scaling(self.middle[columns], self.half_range[columns], self.factor[columns])

    def apply(self, A: Floats) -> Floats:
        scaled = A - self.middle
        scaled *= self.factor
        return scaled


class RBF(NamedTuple):
    inputs: Scaling
    outputs: Scaling
    centres: Floats  # (points, variables + 2): scaled, in the `dual` form
    weights: Floats  # (points, outputs)
    tail: Floats  # (variables + 2, outputs): it multiplies a lifted point

    def predict(self, X: Floats) -> Floats:
        """One row of outputs for each row of X."""
        lifted = lift(self.inputs.apply(X))
        scaled = lifted @ self.tail
        rows = max(BLOCK // len(self.centres), 32)
        for start in range(0, len(X), rows):
            block = slice(start, start + rows)
            scaled[block] += cubic(lifted[block], self.centres) @ self.weights
        return scaled * self.outputs.half_range + self.outputs.middle

    def value_and_gradient(self, x: Floats) -> tuple[Floats, Floats]:
        """The outputs at one point, and their gradients as (outputs, variables)."""
        lifted = lift(self.inputs.apply(x))
        squares = np.abs(self.centres @ lifted)
        pulls = self.weights.T * np.sqrt(squares)
        value = pulls @ squares + lifted @ self.tail
        # The gradient of r^3 is 3 r (u - c), and a centre is stored as (-2c, 1, |c|^2).
        sums = pulls @ self.centres
        slope = 3 * sums[:, -2:-1] * lifted[:-2] + 1.5 * sums[:, :-2] + self.tail[:-2].T
        half_range = self.outputs.half_range
        return value * half_range + self.outputs.middle, slope * self.inputs.factor * half_range[:, None]

    def hessian(self, x: Floats, shares: Floats) -> Floats:
        """The second derivatives of the outputs' sum, weighted by `shares`."""
        lifted = lift(self.inputs.apply(x))
        radii = np.sqrt(np.abs(self.centres @ lifted)).clip(1e-8)
        weights = self.weights @ (3 * shares * self.outputs.half_range)
        # The Hessian of r^3 is 3 r I + 3 (u - c)(u - c)' / r.
        moments = (self.centres.T * (weights / radii)) @ self.centres
        u = lifted[:-2]
        mixed = np.outer(u, moments[-2, :-2] + moments[-2, -2] * u)
        curvature = moments[:-2, :-2] / 4 + (mixed + mixed.T) / 2
        curvature.flat[:: len(u) + 1] += weights @ radii
        return np.asarray(curvature * np.outer(self.inputs.factor, self.inputs.factor))


def cubic(lifted: Floats, centres: Floats) -> Floats:
    """r^3 between lifted points (rows) and centres in the dual form (columns). Leading axes are batches."""
    kernel: Floats = lifted @ centres.mT
    np.abs(kernel, out=kernel)
    kernel *= np.sqrt(kernel)
    return kernel


def fit_rbf(X: Floats, Y: Floats, ridge: float = 0.0) -> RBF:
    """Fit every column of Y (points, outputs) on X, both scaled to [-1, 1] by their extremes.

    `ridge` is added to the kernel's diagonal, which smooths. Without it, points that repeat others to within
    rounding get no weight. The tail is level in any direction that the points do not span.
    """
    return _fit(X, Y, ridge)[0]


def leave_one_out(X: Floats, Y: Floats, rows: Ints) -> Iterator[RBF]:
    """For each of `rows`, the model of all the other points. All share one factorization and one scaling."""
    n_out = Y.shape[1]
    joint, order = _fit(X, np.hstack([Y, np.arange(len(X))[:, None] == rows]), 0.0)
    outputs = Scaling.of(Y)
    weights, tail = joint.weights[:, :n_out], joint.tail[:, :n_out]
    for column, place in enumerate(np.argsort(order)[rows], n_out):
        # Subtract as much of the point's cardinal function as cancels its weight.
        cardinal = joint.weights[:, column]
        cardinal_tail = joint.tail[:, column].copy()
        cardinal_tail[-1] += joint.outputs.middle[column] * joint.outputs.factor[column]
        share = weights[place] / cardinal[place] if cardinal[place] > FLAT else np.zeros(n_out)
        yield joint._replace(
            outputs=outputs,
            weights=weights - np.outer(cardinal, share),
            tail=tail - np.outer(cardinal_tail, share),
        )


def _fit(X: Floats, Y: Floats, ridge: float) -> tuple[RBF, Ints]:
    """The model, and the row of X behind each of its centres."""
    # By columns, both the extremes and the products with the centres take a third less time.
    table, n_var = np.asfortranarray(np.concatenate([X, Y], axis=1)), X.shape[1]
    scaling = Scaling.of(table)
    table = scaling.apply(table)
    factors, order, directions = _choose_anchors(table[:, :n_var])
    table = table[order]
    q = factors.shape[1]
    lifted, values = lift(table[:, :n_var]), table[:, n_var:]
    centres = np.asfortranarray(dual(lifted))
    anchor_factors = np.asfortranarray(factors[:q])
    weights = np.zeros(values.shape)
    left_to_tail = values[:q]

    if len(X) > q:
        # W holds the other points in the anchors' barycentric coordinates. Weights (-W'c, c) meet P'w = 0.
        W = blas.dtrsm(1.0, anchor_factors, factors[q:], side=1, lower=1, diag=1)
        to_anchors, kernel = cubic(lifted[:q], centres).T, _lower_kernel(lifted[q:], centres[q:])
        if ridge:
            to_anchors[np.diag_indices(q)] += ridge
            kernel[np.diag_indices_from(kernel)] += ridge
        V = blas.dgemm(-0.5, W, to_anchors[:q], 1.0, to_anchors[q:])
        reduced = blas.dsyr2k(-1.0, W, V, 1.0, kernel, lower=1, overwrite_c=1)
        weights[q:] = _solve_semidefinite(reduced, values[q:] - W @ values[:q], REPEAT * to_anchors.max())
        weights[:q] = -(W.T @ weights[q:])
        left_to_tail = left_to_tail - to_anchors.T @ weights

    linear, _ = lapack.dgetrs(anchor_factors, np.arange(q, dtype=np.int32), left_to_tail)
    tail = np.zeros((lifted.shape[1], Y.shape[1]))
    tail[:-2] = linear[1:] if directions is None else directions @ linear[1:]
    tail[-1] = linear[0]
    return RBF(scaling.part(slice(n_var)), scaling.part(slice(n_var, None)), centres, weights, tail), order


def _lower_kernel(lifted: Floats, centres: Floats, columns: int = 64) -> Floats:
    """The kernel matrix, of which only the lower triangle is sure to be filled."""
    kernel = np.empty((len(lifted), len(lifted)), order="F")
    for start in range(0, len(lifted), columns):
        block = slice(start, start + columns)
        kernel[start:, block] = cubic(lifted[block], centres[start:]).T
    return kernel


def _choose_anchors(U: Floats) -> tuple[Floats, Ints, Floats | None]:
    """Pivoted LU factors of the tail's basis (1, u), and the order of the points with the pivots first.

    If the points do not span every axis, the basis is built on the directions returned last.
    """
    factors, order = _factor_tail(U)
    if len(U) > U.shape[1] and np.abs(factors.diagonal()).min() > FLAT:
        return factors, order, None
    _, spreads, axes = np.linalg.svd(U - U.mean(axis=0), full_matrices=False)
    directions = axes[spreads > FLAT].T
    return *_factor_tail(U @ directions), directions


def _factor_tail(U: Floats) -> tuple[Floats, Ints]:
    basis = np.ones((len(U), U.shape[1] + 1), order="F")
    basis[:, 1:] = U
    factors, swaps, _ = lapack.dgetrf(basis, overwrite_a=1)
    order = lapack.dlaswp(np.arange(len(U), dtype=float)[:, None], swaps)
    return factors, order[:, 0].astype(np.intp)


def _solve_semidefinite(lower: Floats, B: Floats, noise: float) -> Floats:
    """Solve by Cholesky, given the lower triangle. Unknowns whose pivots drown in `noise` are set to 0."""
    factor, failed = lapack.dpotrf(lower, lower=1, clean=0)
    if not failed and factor.diagonal().min() ** 2 > noise:
        return np.asarray(lapack.dpotrs(factor, B, lower=1)[0])
    solution = np.zeros_like(B)
    if lower.diagonal().max() > noise:  # LAPACK takes the first pivot whatever its size
        factor, pivots, rank, _ = lapack.dpstrf(lower, tol=noise, lower=1, overwrite_a=1)
        kept = pivots[:rank] - 1
        solution[kept] = lapack.dpotrs(factor[:rank, :rank], B[kept], lower=1)[0]
    return solution
