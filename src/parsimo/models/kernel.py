"""The covariance of `GaussianProcess`, and the search for its parameters.

With z the inputs times one weight for each variable, the covariance is the sum of

    1 + z.z'                      a plane
    rough (1 + Matern 5/2)        anything smooth
    squares z^2.z'^2              a parabola along each axis
    products (z.z')^2             a full quadratic

and noise. An output that is exactly linear or quadratic is therefore fitted exactly, from few points.
The parameters are the logarithms of the weights, then of rough, squares, products and noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from parsimo.core.arrays import Floats

#: The share of each point's own variance that is added to it, to survive near repeats.
JITTER = 1e-12
#: For rough, squares, products and noise: the mean and deviation of a normal prior, and the bounds.
PRIOR = np.array([[0.0, -2.0, -2.0, -14.0], [4.0, 4.0, 4.0, 6.0]])
BOUNDS = [(-25.0, 8.0), (-25.0, 8.0), (-25.0, 8.0), (-28.0, 8.0)]
WEIGHT_DEVIATION = 1.3
#: A weight above this may be fitting noise, which is then tried at that level.
ROUGH_WEIGHT, NOISY = 0.5, -5.0


class Terms(NamedTuple):
    """The parts of the covariance between two sets of points. Leading axes are batches."""

    dot: Floats
    squares: Floats
    matern: Floats
    #: Minus twice the derivative of `matern` by the squared distance.
    falloff: Floats

    @classmethod
    def between(cls, A: Floats, B: Floats) -> "Terms":
        dot = A @ B.mT
        r = np.sqrt(5 * abs(np.vecdot(A, A)[..., None] + np.vecdot(B, B)[..., None, :] - 2 * dot))
        decay = np.exp(-r)
        first = (1 + r) * decay
        return cls(dot, (A * A) @ (B * B).mT, first + r * r * decay / 3, first * (5 / 3))

    def total(self, shares: Floats) -> Floats:
        """`shares` holds rough, squares and products along its first axis."""
        rough, squares, products = shares[:3]
        return np.asarray(
            (1 + rough) + rough * self.matern + squares * self.squares + self.dot * (1 + products * self.dot)
        )


class Noise(NamedTuple):
    """What is known of the noise beyond its overall share."""

    #: Each point's noise, as a multiple of that share.
    own: Floats | float = 1.0
    #: Where points are means of repeats: the sum of squares about those means, and its degrees of freedom.
    scatter: float = 0.0
    dof: int = 0


EVEN = Noise()


def first_parameters(n_var: int) -> Floats:
    """The most likely parameters before any data, for inputs that spread about 1 along each axis."""
    return np.concatenate([np.full(n_var, -0.5 * np.log(n_var) - 0.3), PRIOR[0]])


def whitener(terms: Terms, shares: Floats, known: Noise = EVEN) -> Floats:
    """The inverse of the covariance's Cholesky factor."""
    covariance = terms.total(shares)
    own = covariance.diagonal().copy()
    for jitter in (JITTER, 1e-9, 1e-5, 1.0):
        np.fill_diagonal(covariance, own * (1 + jitter) + shares[3] * known.own)
        factor, failed = lapack.dpotrf(covariance, lower=1)
        if not failed:
            break
    return np.asarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])


def misfit(parameters: Floats, U: Floats, y: Floats, known: Noise = EVEN) -> tuple[float, Floats]:
    """The negative log posterior and its gradient, with the overall variance at its best value."""
    Z, shares = U * np.exp(parameters[:-4]), np.exp(parameters[-4:])
    rough, squares, products, noise = shares
    terms = Terms.between(Z, Z)
    white = whitener(terms, shares, known)
    residuals = white @ y
    variance = (residuals @ residuals + known.scatter / noise) / (len(y) + known.dof)
    value = (
        len(y) / 2 * np.log(variance)
        - np.log(white.diagonal()).sum()
        + known.dof / 2 * np.log(noise * variance)
    )

    # The derivative by anything is half the sum of W times the covariance's derivative by it.
    weights = residuals @ white
    W = white.T @ white - np.outer(weights / variance, weights)
    W_dot, W_rough, Z2 = W * terms.dot, W * terms.falloff, Z * Z
    by_squares = np.vecdot(Z2.T, Z2.T @ W) * squares
    by_weights = np.vecdot(Z.T, Z.T @ (W + 2 * products * W_dot + rough * W_rough))
    by_weights += 2 * by_squares - rough * (W_rough.sum(axis=0) @ Z2)
    by_shares = [
        rough * (W.sum() + np.vdot(W, terms.matern)),
        by_squares.sum(),
        products * np.vdot(W_dot, terms.dot),
        noise * (W.diagonal() * known.own).sum() + known.dof - known.scatter / (noise * variance),
    ]
    deviation = np.concatenate([np.full(U.shape[1], WEIGHT_DEVIATION), PRIOR[1]])
    surprise = (parameters - first_parameters(U.shape[1])) / deviation
    gradient = np.concatenate([by_weights, np.divide(by_shares, 2)]) + surprise / deviation
    return value + surprise @ surprise / 2, gradient


def descended(
    parameters: Floats, U: Floats, y: Floats, steps: int, known: Noise = EVEN
) -> tuple[float, Floats]:
    """The misfit and the parameters after a local search."""
    from scipy.optimize import fmin_l_bfgs_b

    # The shares move over many more units than the weights, and the search is quicker if it knows that.
    units = np.concatenate([np.ones(U.shape[1]), np.full(4, 3.0)])
    bounds = np.array([(-9.0, 4.0)] * U.shape[1] + BOUNDS) / units[:, None]

    def scaled(point: Floats) -> tuple[float, Floats]:
        value, gradient = misfit(point * units, U, y, known)
        return value / len(y) ** 0.5, gradient * units / len(y) ** 0.5

    best = fmin_l_bfgs_b(
        scaled, parameters / units, bounds=bounds, maxfun=steps, maxls=4, factr=1e12, pgtol=0.02
    )
    return float(best[1]), np.asarray(best[0] * units)
