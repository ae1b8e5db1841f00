"""A Gaussian process for the mean of noisy runs.

It differs from `GaussianProcess` in what noise calls for. Repeats are pooled, and tell the size of the noise.
That size may vary from place to place, and outliers count for less. The transform is straight around the
origin's value, so that means stay unbiased where they matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from parsimo.core.arrays import Floats, Ints
from parsimo.models.distances import smallest
from parsimo.models.kernel import Noise, Terms, descended, first_parameters, whitener
from parsimo.models.warping import HUGE, Warp

from .variance import REACH, log_variance_fit, outlier_weights

#: Where a transform may bend, in spreads of the runs nearest the origin. The first never does.
WIDTHS = np.array([1e9, 100.0, 25.0, 8.0, 3.0])
#: The log likelihood by which a transform must beat the straight line.
WARP_COST = 3.0
NOISE_SHARES = np.exp(np.arange(-24.0, 8.0))
#: Noise hides detail, so length scales are taken to be this much shorter than without it.
SHORTER = 2.0
#: The places in `settings`, after the weights of the axes.
WEIGHTS, SHARES, ROUGH, NOISE, WIDTH = slice(-5), slice(-5, -1), -5, -2, -1


class Joint(NamedTuple):
    """The posterior at some points. Times `scale`, which is shaped as `mean`, the rest is in raw units."""

    mean: Floats
    scale: Floats
    covariance: Floats
    #: The variance of one more run at each point.
    noise: Floats


class NoisyProcess:
    """Models the columns of Y, which has a row for each run; `site` is that run's row of `sites`.

    The first column sets the length scales and the pattern of noise for all. `settings` come from an earlier
    model and get about `steps` steps of likelihood search. A `wary` model expects more detail than it has
    seen, which keeps a search looking.
    """

    def __init__(
        self,
        sites: Floats,
        site: Ints,
        Y: Floats,
        origin: Floats,
        settings: Floats | None,
        steps: int,
        wary: bool = False,
    ) -> None:
        self._origin, self._site, self._Y = origin, site, Y.clip(-HUGE, HUGE)
        self._spread = max(float(np.sqrt(sites.var(axis=0).mean())), 1e-12) / SHORTER
        self._U = (sites - origin) / self._spread
        near = self._Y[smallest(np.vecdot(self._U, self._U)[site], 9)]
        self._centre = np.median(near, axis=0)
        self._reach = np.maximum(1.5 * np.median(abs(near - self._centre), axis=0), near.std(axis=0) / 3)
        self._reach = np.where(self._reach > 0, self._reach, self._Y.std(axis=0)) + 1 / HUGE

        #: For each run: its variance against the typical one, and its weight as an outlier.
        self._shape, self._trust = np.ones(len(site)), np.ones(len(site))
        self._pattern, self._offset, self._span = np.zeros(0), 0.0, (0.0, 0.0)
        #: What a design has of its own, which its neighbours do not show, as a multiple of the noise.
        self._nugget = 0.0

        self._usual = first_parameters(len(origin))[:-4]
        self._use(np.append(self._usual, [0, -2, -2, -3, WIDTHS[0]]) if settings is None else settings)
        for share in [steps // 2] * 2 if settings is None else [steps] * (steps > 0):
            self._solve()
            self._reweigh()
            self._tune(share)
        self.settings = self._settings
        if wary:
            settings = self.settings.copy()
            settings[ROUGH] = max(settings[ROUGH], settings[NOISE] + 0.7)
            settings[WEIGHTS] = np.maximum(settings[WEIGHTS], self._usual - 0.5)
            self._use(settings)
        self._solve()
        for _ in range(2):
            if not self._reweigh():
                break
            self._solve()
        self._count_outliers_in()

    def _use(self, settings: Floats) -> None:
        self._settings, self._shares = settings, np.exp(settings[SHARES])
        self._Z = self._U * np.exp(settings[WEIGHTS])
        self._terms = Terms.between(self._Z, self._Z)

    def _pooled(self, T: Floats) -> tuple[Floats, Floats]:
        """Each site's weighted mean, and the weighted squares about these means."""
        weights, sums = self._trust / self._shape, np.zeros((len(self._U), T.shape[1]))
        np.add.at(sums, self._site, T * weights[:, None])
        means = sums / np.bincount(self._site, weights)[:, None]
        return means, weights @ (T - means[self._site]) ** 2

    def _transform(self, width: float) -> None:
        self._warp = Warp(self._centre, self._reach * width)
        T = self._warp.apply(self._Y)
        self._level, self._unit = T.mean(axis=0), T.std(axis=0) + 1e-300
        self._T = (T - self._level) / self._unit
        self._means, self._scatter = self._pooled(self._T)
        own = self._nugget + 1 / np.bincount(self._site, self._trust / self._shape)
        # Repeats that all agree would drive the noise to nothing, and with it all allowance for a poor fit.
        self._known = (
            Noise(own, self._scatter[0], len(T) - len(own)) if self._scatter[0] > 1e-20 else Noise(own)
        )

    def _tune(self, steps: int) -> None:
        settings = self._settings.copy()
        settings[[NOISE, WIDTH]] = self._best_scales()
        self._transform(settings[WIDTH])
        starts = [settings[:WIDTH]]
        if settings[ROUGH] < settings[NOISE] + 2:  # no small step leads from "all noise" to fine detail
            starts.append(np.append(self._usual + 0.3, [3, -3, -3, min(1.5, settings[NOISE] + 1)]))
        fits = [descended(start, self._U, self._means[:, 0], steps, self._known) for start in starts]
        self._use(np.append(min(fits, key=lambda fit: fit[0])[1], settings[WIDTH]))

    def _best_scales(self) -> tuple[float, float]:
        """The share of noise and the transform, together: a change in one calls for a change in the other."""
        self._transform(self._settings[WIDTH])
        warps, y, dof = Warp(self._centre[:1], self._reach[0] * WIDTHS), self._Y[:, :1], self._known.dof
        T = warps.apply(y)
        unit = T.std(axis=0) + 1e-300
        means, scatter = self._pooled((T - T.mean(axis=0)) / unit)
        root = np.reshape(self._known.own, (-1, 1)) ** -0.5
        spectrum, basis = np.linalg.eigh(root * self._terms.total(self._shares) * root.T)
        variances = spectrum.clip(spectrum[-1] * 1e-14) + NOISE_SHARES[:, None]
        squares = (1 / variances) @ (basis.T @ (root * means)) ** 2 + scatter / NOISE_SHARES[:, None]
        fit = (np.log(warps.slope(y) / unit).mean(axis=0) - np.log(squares + 1e-300) / 2) * (len(means) + dof)
        fit -= (np.log(variances).sum(axis=1) + dof * np.log(NOISE_SHARES))[:, None] / 2
        fit[:, 0] += WARP_COST
        share, width = np.unravel_index(fit.argmax(), fit.shape)
        return np.log(NOISE_SHARES[share]), WIDTHS[width]

    def _solve(self) -> None:
        self._transform(self._settings[WIDTH])
        noise = self._shares[3] * np.asarray(self._known.own)
        self._white = whitener(self._terms, self._shares, self._known)
        residuals = self._white @ self._means
        self._weights = self._white.T @ residuals
        squares = np.vecdot(residuals.T, residuals.T) + self._scatter / self._shares[3]
        self._variance = squares / (len(residuals) + self._known.dof) + 1e-300
        self._fitted = self._means - self._weights * noise[:, None]
        #: For each site, the share of its own result that the fit does not follow.
        self._freedom = np.vecdot(self._white.T, self._white.T) * noise
        #: The degrees of freedom behind the estimate of the noise.
        self.dof = max(float(self._freedom.sum()) + self._known.dof, 1.0)

    def _reweigh(self) -> bool:
        """Judge the noise of each run anew by the residuals, and say whether that changes anything."""
        if self.dof < 8:
            return False
        site, counts = self._site, np.bincount(self._site)
        weights, nugget = self._trust / self._shape, self._nugget
        between, (_, scatter, within) = self._freedom.sum(), self._known
        if within and between > 1:  # designs that stray from the fit further than their repeats do
            strays = (self._means - self._fitted)[:, 0] ** 2 @ np.bincount(site, weights) / between
            ratio = strays / (scatter / within) / fdtri(between, within, 0.97)
            self._nugget = max(ratio - 1, 0.0) / counts.mean()

        dof = 1 - ((1 - self._freedom) / counts)[site]
        squares = (self._T[:, 0] - self._fitted[site, 0]) ** 2 + 1e-30
        features = self._noise_features(self._U, self._fitted)
        self._pattern = log_variance_fit(
            features, np.bincount(site, squares * self._trust), np.bincount(site, dof)
        )
        logs = (np.hstack(features) @ self._pattern)[site]
        self._offset = logs.mean()
        self._span = max(logs.min() - self._offset, -REACH), min(logs.max() - self._offset, REACH)
        self._shape = np.exp((logs - self._offset).clip(*self._span))
        self._trust = outlier_weights(squares / (self._shape * dof.clip(0.05)))
        return bool(abs(np.log(self._trust / self._shape / weights)).max() > 0.3 or self._nugget != nugget)

    def _noise_features(self, U: Floats, t: Floats) -> list[Floats]:
        """Noise may follow the value, or the place."""
        bent = (t[:, 0] * self._unit[0] + self._level[0]).clip(-100, 100)
        value = np.sinh(bent) * self._settings[WIDTH]
        return [
            np.column_stack([np.arcsinh(value / 2), np.log1p((value / 4) ** 2)]),
            np.column_stack([U, np.sqrt(np.vecdot(U, U))]),
        ]

    def _count_outliers_in(self) -> None:
        """They count for less in the shape of the fit, but in full in the mean and in its error."""
        residuals = (self._T - self._fitted[self._site]) / np.sqrt(self._shape)[:, None]
        self._skew = (1 - self._trust) @ residuals / len(residuals)
        inflation = (residuals**2).sum(axis=0) / (self._trust @ residuals**2 + 1e-300)
        self._doubt = np.sqrt(inflation.clip(1))

    def _prior(self, A: Floats, B: Floats) -> Floats:
        terms = Terms.between(A, B)
        covariance = terms.total(self._shares)
        if self._nugget:
            covariance += self._nugget * self._shares[3] * (terms.matern > 1 - 1e-12)
        return covariance

    def _posterior(self, X: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        U = (X - self._origin) / self._spread
        z = U * np.exp(self._settings[WEIGHTS])
        covariances = self._prior(z, self._Z)
        t, shape = covariances @ self._weights, np.ones(len(X))
        if self._pattern.any():
            logs = np.hstack(self._noise_features(U, t)) @ self._pattern - self._offset
            shape = np.exp(logs.clip(*self._span))
        t = ((t + self._skew * np.sqrt(shape)[:, None]) * self._unit + self._level).clip(-100, 100)
        noise, size = self._shares[3] * shape, self._unit * np.sqrt(self._variance)
        # The mean of sinh(t + e) is sinh(t) exp(var(e) / 2).
        smear = np.exp((noise[:, None] * (size * self._doubt) ** 2 / 2).clip(max=0.5))
        mean = self._centre + self._warp.width * np.sinh(t) * smear
        return z, mean, self._warp.width * np.cosh(t) * size, covariances @ self._white.T, noise

    def predict(self, X: Floats) -> Floats:
        """The mean, its standard error, and the standard deviation of one run: (3, points, columns)."""
        z, mean, scale, explained, noise = self._posterior(X)
        own = self._prior(z[:, None], z[:, None])[:, 0, 0]
        left = np.maximum(own - np.vecdot(explained, explained), own * 1e-13)
        scale *= self._doubt
        return np.array([mean, np.sqrt(left)[:, None] * scale, np.sqrt(noise)[:, None] * scale])

    def joint(self, X: Floats) -> Joint:
        z, mean, scale, explained, noise = self._posterior(X)
        return Joint(mean, scale, self._prior(z, z) - explained @ explained.T, noise)
