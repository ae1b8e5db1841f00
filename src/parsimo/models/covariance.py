"""The covariance of a Gaussian process, and one step of the search for its parameters.

With z the inputs in a learnt metric, the covariance is the sum of

    1 + z.z'                      a plane
    rough (1 + Matern 5/2)        anything smooth
    squares s.s'                  a parabola along each variable, where s holds their squares
    products (z.z')^2             a full quadratic

and noise. An output that is exactly linear or quadratic is therefore fitted exactly, from few points.

The metric is a full matrix, so it can follow a rotated and badly scaled valley. One set of points is far too
few to settle it. It takes one short step up the likelihood with each, and so gathers the evidence of many.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from parsimo.core.arrays import Floats

#: The share of each point's own variance that is added to it, to survive near repeats.
JITTER = 1e-12
#: For the logarithms of rough, squares, products and noise: a normal prior, the bounds and the longest step.
PRIOR, PRIOR_DEVIATION = np.array([0.0, -2.0, -2.0, -14.0]), np.array([4.0, 4.0, 4.0, 6.0])
LEAST_SHARE, MOST_SHARE, SHARE_STEP = -28.0, 8.0, 2.5
#: The prior of the Matern term's log frequency, and the deviation of the metric's log singular values.
FREQUENCY, FREQUENCY_DEVIATION, METRIC_DEVIATION = -0.3, 1.0, 1.3
#: The bounds of the steps that stretch the metric, and change the frequency.
LEAST_STEP, MOST_STEP = 0.01, 0.5
#: The rate at which the metric turns, times the square of the number of inputs, and its longest step.
TURN_RATE, MOST_TURN = 0.4, 0.25


class Kernel(NamedTuple):
    """Hyperparameters. They do not depend on the spread of the points, so they carry over as a search narrows."""

    #: z is the inputs times this matrix, scaled to a spread of 1. A vector stands for a diagonal that never turns.
    metric: Floats
    shares: Floats
    frequency: float
    #: The latest step of each stretch of the metric, then of the frequency.
    steps: Floats

    @classmethod
    def first(cls, n_inputs: int, turns: bool = False) -> Self:
        return cls(np.eye(n_inputs) if turns else np.ones(n_inputs), PRIOR, FREQUENCY, np.zeros(n_inputs + 1))

    @property
    def matrix(self) -> Floats:
        return self.metric if self.metric.ndim == 2 else np.diag(self.metric)


def matern(squared_distances: Floats) -> tuple[Floats, Floats]:
    """Its value, and minus twice its derivative by the squared distance."""
    r = np.sqrt(5 * abs(squared_distances))
    decay = np.exp(-r)
    first = (1 + r) * decay
    return first + r * r * decay / 3, first * (5 / 3)


class Covariance:
    """A kernel on the points U, which are offsets from where it should be most precise.

    `noise` multiplies the noise's variance, point by point.
    """

    def __init__(self, U: Floats, kernel: Kernel, noise: Floats | float = 1.0) -> None:
        self.kernel, self._noise = kernel, noise
        transform = kernel.matrix
        Z = U @ transform
        spread = max(float(np.sqrt(Z.var(axis=0).sum())), 1e-14)
        #: From offsets to z, and the weight of each variable in s.
        self.transform, self.Z = transform / spread, Z / spread
        weights = np.vecdot(transform, transform)
        self.weights = weights / max(float(U.var(axis=0) @ weights), 1e-28)
        self.S = U * U * self.weights
        self.shares, self.sharpness = np.exp(kernel.shares), np.exp(2 * kernel.frequency)

        rough, squares, products = self.shares[:3]
        self._dot = dot = self.Z @ self.Z.T
        norms = dot.diagonal()
        self._matern, self._falloff = matern(self.sharpness * (norms[:, None] + norms - 2 * dot))
        self.matrix: Floats = (
            (1 + rough) + rough * self._matern + (squares * self.S) @ self.S.T + dot * (1 + products * dot)
        )

    def whitener(self) -> Floats:
        """The inverse of the Cholesky factor, noise included."""
        matrix = self.matrix.copy()
        for jitter in (JITTER, 1e-9, 1e-5, 1.0):
            np.fill_diagonal(matrix, self.matrix.diagonal() * (1 + jitter) + self.shares[3] * self._noise)
            factor, failed = lapack.dpotrf(matrix, lower=1)
            if not failed:
                break
        return np.asarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])

    def improved(self, white: Floats, residuals: Floats) -> Kernel:
        """A likelier kernel for the columns of `residuals`, which are `white` times the values."""
        (n, count), kernel = residuals.shape, self.kernel
        weights = white.T @ (residuals / np.sqrt(np.vecdot(residuals.T, residuals.T) * count / n + 1e-300))
        # The derivative of the misfit by anything is half the sum of (inverse - fit) times the covariance's.
        inverse, fit = white.T @ white, weights @ weights.T
        shares = self._reweighted(inverse, fit)

        rough, squares, products = self.shares[:3]
        W = inverse - fit
        pulls = W * self._falloff * (rough * self.sharpness)
        by_distance = self.Z.T @ (pulls @ self.Z - pulls.sum(axis=1)[:, None] * self.Z)
        by_metric = by_distance + self.Z.T @ (W * (1 + 2 * products * self._dot)) @ self.Z
        by_squares = 2 * squares * np.vecdot(self.S.T, self.S.T @ W)
        by_frequency = by_distance.trace() + (kernel.frequency - FREQUENCY) / FREQUENCY_DEVIATION**2
        # A stretch also widens the points, and z is scaled back.
        by_metric -= (by_metric.trace() + by_squares.sum()) * np.cov(self.Z.T, bias=True)
        if kernel.metric.ndim == 2:
            spectrum, axes = np.linalg.eigh(kernel.metric.T @ kernel.metric)
            by_metric += (axes * np.log(spectrum.clip(1e-12))) @ axes.T / (2 * METRIC_DEVIATION**2)
        else:
            by_squares += np.log(kernel.metric) / METRIC_DEVIATION**2

        steps = _resilient(kernel.steps, np.append(by_metric.diagonal() + by_squares, by_frequency))
        metric = kernel.metric * np.exp(steps[:-1] - steps[:-1].mean())
        if metric.ndim == 2:
            metric = metric @ _turn(by_metric)
        return Kernel(metric, shares, float(np.clip(kernel.frequency + steps[-1], -4, 4)), steps)

    def _reweighted(self, inverse: Floats, fit: Floats) -> Floats:
        """MacKay's update: each share grows by what it explains, over what it was expected to."""
        quadratic, shares = self._dot * self._dot, self.kernel.shares
        parts = []
        for M in (fit, inverse):
            total = M.sum()
            plane, smooth = total + np.vdot(M, self._dot), total + np.vdot(M, self._matern)
            curved = np.vdot(self.S, M @ self.S), np.vdot(M, quadratic), (M.diagonal() * self._noise).sum()
            parts.append(np.append(plane, self.shares * [smooth, *curved]).clip(0))
        surprise = (shares - PRIOR) / PRIOR_DEVIATION**2
        surprise = 2 * np.append(-surprise.sum(), surprise)
        growth = np.log((parts[0] + (-surprise).clip(0) + 0.1) / (parts[1] + surprise.clip(0) + 0.1))
        return np.asarray(
            (shares + (growth[1:] - growth[0]).clip(-SHARE_STEP, SHARE_STEP)).clip(LEAST_SHARE, MOST_SHARE)
        )


def _resilient(steps: Floats, gradient: Floats) -> Floats:
    """Rprop: a step grows while it keeps its direction. It never exceeds the gradient."""
    sizes = np.where(steps == 0, MOST_STEP / 2, abs(steps) * np.where(steps * gradient < 0, 1.3, 0.4))
    return np.asarray(-np.sign(gradient) * np.minimum(sizes.clip(LEAST_STEP, MOST_STEP), abs(gradient) / 2))


def _turn(gradient: Floats) -> Floats:
    """A matrix of determinant 1 that steps against the gradient's entries off the diagonal."""
    step = (np.diag(gradient.diagonal()) - gradient) * TURN_RATE / len(gradient) ** 2
    spectrum, axes = np.linalg.eigh(step)
    return np.asarray((axes * np.exp(spectrum / max(abs(spectrum).max() / MOST_TURN, 1))) @ axes.T)
