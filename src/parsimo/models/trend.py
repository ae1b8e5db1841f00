"""The quadratic trend of rough outputs, by kernel ridge regression. It needs fewer points than coefficients."""

import numpy as np

from parsimo.core.arrays import Floats

from .quadratics import Quadratics

#: The prior variances of the coefficients of 1, of each square and of each product, beside 1 for each slope.
LEVEL, SQUARES, PRODUCTS = 100, 0.1, 0.01
RIDGES = 10.0 ** np.arange(-4, 4.1, 0.5)


def fit_trend(steps: Floats, Y: Floats) -> tuple[Quadratics, Floats]:
    """Models of the columns of Y, and the share of each one's variance that they miss when a point is left out."""
    unit = np.sqrt(np.mean(steps**2))
    U, mean = steps / unit, Y.mean(axis=0)
    dots, squares = U @ U.T, U**2 - 1
    radii = squares.sum(axis=1)
    kernel = LEVEL + dots + np.outer(radii, radii) + SQUARES * squares @ squares.T + PRODUCTS * dots**2
    spectrum, basis = np.linalg.eigh(kernel)
    shrink = 1 / (spectrum.clip(0) + RIDGES[:, None])
    weights = basis @ (shrink[..., None] * (basis.T @ (Y - mean)))  # (ridges, points, outputs)
    missed = np.mean((weights / (shrink @ basis.T**2)[..., None]) ** 2, axis=1)
    best = weights[missed.argmin(axis=0), :, np.arange(Y.shape[1])]  # (outputs, points)

    diagonal = (best @ radii)[:, None] + SQUARES * best @ squares
    model = Quadratics(
        value=mean + LEVEL * best.sum(axis=1) - diagonal.sum(axis=1),
        gradient=best @ U / unit,
        diagonal=2 * diagonal / unit**2,
        vectors=np.broadcast_to(U / unit, (len(best), *U.shape)),
        weights=2 * PRODUCTS * best,
    )
    return model, missed.min(axis=0) / (Y.var(axis=0) + 1e-300)
