"""Gaussian processes for scarce data: one for each output, with its own length scales, noise and transform."""

from collections.abc import Collection

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints

from .classification import latent_fit
from .distances import smallest
from .kernel import Terms, first_parameters, tuned, whitener
from .warping import HUGE, Warp, candidate_warps

#: The log likelihood by which a transform must beat the straight line.
WARP_COST = 2.0
#: The kernel's shares for labels: a boundary is taken to be nearly a plane until it proves otherwise.
BOUNDARY = (-3.0, -4.0, -4.0, -20.0)


def first_settings(n_var: int, n_out: int) -> Floats:
    """One row for each output: the kernel's parameters, then the centre and width of its transform."""
    return np.tile(np.append(first_parameters(n_var), [np.nan, np.nan]), (n_out, 1))


class GaussianProcess:
    """Models of the columns of Y, in which NaN is a value that did not arrive.

    `settings` comes from `first_settings` or from an earlier model. The outputs listed in `retune` get about
    `steps` steps of likelihood search; every output has its transform chosen anew, unless it is listed in
    `straight`. Predictions are most precise near `origin`. They come in *model units*, in which each output
    is transformed and standardized: see `to_model` and `from_model`.

    A column listed in `labels` holds 0 or 1 in every row. Its model is of a hidden value that is positive where
    the label is 1, and is 0 everywhere if the labels show no pattern.
    """

    def __init__(
        self,
        X: Floats,
        Y: Floats,
        settings: Floats,
        origin: Floats,
        retune: Collection[int] = (),
        steps: int = 8,
        straight: Collection[int] = (),
        labels: Collection[int] = (),
    ) -> None:
        n, n_out = Y.shape
        self.settings = settings.copy()
        self._origin = origin
        spread = max(float(np.sqrt(X.var(axis=0).mean())), 1e-12)
        U = (X - origin) / spread
        self._mean, self._unit = np.zeros(n_out), np.ones(n_out)
        self._deviation = np.zeros(n_out)
        self._white, self._weights = np.zeros((n_out, n, n)), np.zeros((n_out, n))
        for column, y in enumerate(Y.T):
            rows = np.flatnonzero(~np.isnan(y))
            if column in labels:
                self._classify(column, U, y > 0)
            elif len(rows) and np.ptp(y[rows].clip(-HUGE, HUGE)) > 1 / HUGE:
                self._fit(column, rows, U[rows], y[rows], steps * (column in retune), column in straight)
            else:  # a flat output is predicted flat, without doubt
                self.settings[column, -2:] = y[rows[0]].clip(-HUGE, HUGE) if len(rows) else 0.0, 1.0
        self.warp = Warp(*self.settings[:, -2:].T)
        self._stretch = np.exp(self.settings[:, :-6]) / spread
        self._shares = np.exp(self.settings[:, -6:-2]).T[:, :, None, None]
        self._Z = (X - origin) * self._stretch[:, None]
        #: The standard deviation of each output's noise, in model units.
        self.noise: Floats = self._deviation * np.sqrt(self._shares[3, :, 0, 0])

    def _fit(self, column: int, rows: Ints, U: Floats, y: Floats, steps: int, straight: bool) -> None:
        settings = self.settings[column]
        warps = candidate_warps(y, *settings[-2:])
        if straight:
            warps = Warp(warps.centre[:1], warps.width[:1])
        T = warps.apply(y[:, None])
        mean, unit = T.mean(axis=0), T.std(axis=0) + 1e-300
        T = (T - mean) / unit
        # A transform is judged by the likelihood of the raw values, so its slope counts.
        credit = np.log(warps.slope(y[:, None]) / unit).sum(axis=0)
        credit[0] += WARP_COST

        def best_warp() -> tuple[int, Floats, Floats]:
            Z = U * np.exp(settings[:-6])
            white = whitener(Terms.between(Z, Z), np.exp(settings[-6:-2]))
            residuals = white @ T
            fit = -len(y) / 2 * np.log(np.vecdot(residuals.T, residuals.T) + 1e-300)
            best = int(np.argmax(np.where(unit > 1e-200, credit + fit, -np.inf)))
            return best, white, residuals[:, best]

        best, white, residuals = best_warp()
        if steps and residuals.any():
            settings[:-2] = tuned(settings[:-2], U, T[:, best], steps)
            best, white, residuals = best_warp()
        settings[-2:] = warps.centre[best], warps.width[best]
        self._mean[column], self._unit[column] = mean[best], max(unit[best], 1e-100)
        # The doubt is sized by leave-one-out errors near the origin: few outputs are equally rough everywhere.
        near = white[:, smallest(np.vecdot(U, U), U.shape[1] + 3)]
        self._deviation[column] = np.sqrt(np.mean((residuals @ near) ** 2 / np.vecdot(near.T, near.T)))
        self._white[column][np.ix_(rows, rows) if len(rows) < len(self._white[column]) else ...] = white
        self._weights[column, rows] = residuals @ white

    def _classify(self, column: int, U: Floats, labels: Bools) -> None:
        settings = self.settings[column]
        settings[-6:] = *BOUNDARY, 0, 1
        Z = U * np.exp(settings[:-6])
        if labels.any() and (fitted := latent_fit(Terms.between(Z, Z).total(np.exp(settings[-6:])), labels)):
            self._white[column], self._weights[column] = fitted
            self._deviation[column] = 1

    def to_model(self, Y: Floats) -> Floats:
        """Raw values, such as a constraint's limit, in model units. The order is kept."""
        return (self.warp.apply(Y) - self._mean) / self._unit

    def from_model(self, T: Floats) -> Floats:
        return self.warp.invert(T * self._unit + self._mean)

    def mean(self, X: Floats) -> Floats:
        """One row of outputs for each row of X."""
        return np.asarray(np.vecdot(self._covariances(X)[1], self._weights[:, None]).T)

    def predict(self, X: Floats) -> tuple[Floats, Floats]:
        """The mean, and its standard deviation, which costs more."""
        z, covariances = self._covariances(X)
        explained = covariances @ self._white.mT
        left = self._own(z)[0] - np.vecdot(explained, explained)
        return np.vecdot(covariances, self._weights[:, None]).T, np.sqrt(left.clip(0)).T * self._deviation

    def at(self, x: Floats) -> tuple[Floats, Floats]:
        """At one point: the mean and deviation as (2, outputs), and their gradients as (2, outputs, variables)."""
        z = ((x - self._origin) * self._stretch)[:, None]
        terms = Terms.between(z, self._Z)
        covariances = terms.total(self._shares)
        explained = covariances @ self._white.mT
        own, own_slope = self._own(z)
        deviation = np.sqrt(np.maximum(own - np.vecdot(explained, explained), own * 1e-13))

        # Both gradients are weighted sums of the covariances' gradients.
        rough, squares, products = self._shares[:3]
        weights = np.concatenate([self._weights[:, None], explained @ self._white], axis=1)
        pulls = rough * weights * terms.falloff
        slopes = (weights * (1 + 2 * products * terms.dot) + pulls) @ self._Z
        slopes += z * (2 * squares * (weights @ self._Z**2) - pulls.sum(axis=2, keepdims=True))
        slopes[:, 1] = (own_slope[:, 0] / 2 - slopes[:, 1]) * (self._deviation[:, None] / deviation)
        values = np.array([np.vecdot(covariances[:, 0], self._weights), deviation[:, 0] * self._deviation])
        return values, slopes.swapaxes(0, 1) * self._stretch

    def _covariances(self, X: Floats) -> tuple[Floats, Floats]:
        z = (X - self._origin) * self._stretch[:, None]
        return z, Terms.between(z, self._Z).total(self._shares)

    def _own(self, z: Floats) -> tuple[Floats, Floats]:
        """The prior variance at z (outputs, points, variables), and its gradient."""
        rough, squares, products = self._shares[:3]
        z2 = z * z
        norm = z2.sum(axis=2, keepdims=True)
        own = 1 + 2 * rough + norm * (1 + products * norm) + squares * np.vecdot(z2, z2)[..., None]
        return own[..., 0], z * (2 + 4 * products * norm + 4 * squares * z2)
