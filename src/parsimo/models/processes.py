"""Gaussian processes for scarce data, on transformed outputs, and their predictions taken together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints

from .classification import latent_fit
from .covariance import Covariance, Kernel, matern
from .distances import smallest
from .warping import Warp, candidate_warps, straight_warps

#: The log likelihood by which a transform must beat the straight line.
WARP_COST = 2.0
#: A kernel that many outputs share learns from about this many of them.
TUNING_COLUMNS = 32
#: The kernel's shares for labels: a boundary is taken to be nearly a plane until it proves otherwise.
BOUNDARY = np.array([-3.0, -4.0, -4.0, -20.0])


class Process(NamedTuple):
    """Outputs that share one kernel. In *model units* each is transformed, then standardized."""

    covariance: Covariance
    white: Floats
    weights: Floats  # (outputs, points)
    warp: Warp
    mean: Floats
    unit: Floats
    #: For each output, its deviation in model units where the kernel's is 1.
    deviation: Floats
    #: The log likelihood of the raw values, and the kernel for the next fit.
    evidence: float
    kernel: Kernel


def regression(
    U: Floats, Y: Floats, kernel: Kernel, warp: Warp, steps: int, rewarp: Sequence[int], clipped: Ints
) -> Process:
    """Fit the columns of Y, with `steps` steps of likelihood search, and new transforms for those in `rewarp`.

    A transform of NaN is the straight line. Where `clipped` is 1 or -1, an output of 0 only says that the
    value is at most or at least 0.
    """
    straight, bent = straight_warps(Y), np.isfinite(warp.width) & (clipped == 0)
    warp = Warp(*np.where(bent, warp, straight))
    for step in range(max(steps, 1)):
        covariance = Covariance(U, kernel)
        white = covariance.whitener()
        for column in rewarp if step in (0, steps - 1) else ():
            if not clipped[column]:
                candidates = candidate_warps(Y[:, column], warp.centre[column], warp.width[column])
                best = _likeliest(Y[:, column], candidates, white)
                warp.centre[column], warp.width[column] = candidates.centre[best], candidates.width[best]
        T = warp.apply(Y)
        mean, unit = T.mean(axis=0), T.std(axis=0) + 1e-300
        T = (T - mean) / unit
        for column in np.flatnonzero(clipped).tolist():
            T[:, column] = _imputed(T[:, column], Y[:, column] == 0, clipped[column], white)
        residuals = white @ T
        if steps:
            kernel = covariance.improved(white, residuals[:, :: Y.shape[1] // TUNING_COLUMNS + 1])

    sample = slice(None, None, Y.shape[1] // TUNING_COLUMNS + 1)
    slopes = Warp(warp.centre[sample], warp.width[sample]).slope(Y[:, sample]) / unit[sample]
    evidence = _likelihoods(residuals[:, sample], slopes).mean() + np.log(white.diagonal()).sum()
    # The doubt is sized by leave-one-out errors near the origin: few outputs are equally rough everywhere.
    weights, near = residuals.T @ white, smallest(np.vecdot(covariance.Z, covariance.Z), U.shape[1] + 3)
    deviation = np.sqrt(np.mean(weights[:, near] ** 2 / np.vecdot(white.T, white.T)[near], axis=1))
    return Process(covariance, white, weights, warp, mean, unit, deviation, float(evidence), kernel)


def _likelihoods(residuals: Floats, slopes: Floats) -> Floats:
    """A transform is judged by the likelihood of the raw values, so its slope counts."""
    misfit = len(residuals) / 2 * np.log(np.vecdot(residuals.T, residuals.T) + 1e-300)
    return np.asarray(np.log(slopes).sum(axis=0) - misfit)


def _likeliest(y: Floats, candidates: Warp, white: Floats) -> int:
    T = candidates.apply(y[:, None])
    unit = T.std(axis=0) + 1e-300
    scores = _likelihoods(white @ ((T - T.mean(axis=0)) / unit), candidates.slope(y[:, None]) / unit)
    scores[0] += WARP_COST
    return int(np.argmax(np.where(unit > 1e-200, scores, -np.inf)))


def _imputed(t: Floats, hidden: Bools, side: int, white: Floats) -> Floats:
    """The likeliest values beyond the bound. One that would lie on it goes a little further, as its mean does."""
    from scipy.optimize import nnls

    columns = white[:, hidden]
    doubt = 1 / np.linalg.norm(columns, axis=0)
    try:
        depths, misfit = nnls(side * columns * doubt, white @ t)
    except RuntimeError:
        return t
    imputed = t.copy()
    imputed[hidden] -= side * doubt * np.maximum(depths, 0.5 * misfit / np.sqrt(len(t)))
    return imputed


def classification(U: Floats, labels: Bools) -> Process | None:
    """A hidden value that is positive where the label is true. None if the labels show no pattern."""
    kernel = Kernel.first(U.shape[1])._replace(shares=BOUNDARY)
    covariance = Covariance(U, kernel)
    if (fitted := latent_fit(covariance.matrix, labels)) is None:
        return None
    zero, one = np.zeros(1), np.ones(1)
    return Process(
        covariance, fitted[0], fitted[1][None], Warp(zero, 1e6 * one), zero, 1e-6 * one, one, 0, kernel
    )


class Ensemble:
    """Several processes as one batch. Each has its own inputs, so U has the processes along its first axis.

    Outputs are listed process by process, and come in model units.
    """

    def __init__(self, processes: Sequence[Process]) -> None:
        covariances = [process.covariance for process in processes]
        n = max(len(process.white) for process in processes)

        def padded(arrays: list[Floats], *axes: int) -> list[Floats]:
            """Processes on fewer points get further ones of no weight."""
            return [
                array
                if array.shape[axes[0]] == n
                else np.pad(
                    array, [(0, (n - size) * (axis in axes)) for axis, size in enumerate(array.shape)]
                )
                for array in arrays
            ]

        self._transform = np.array([c.transform for c in covariances])
        self._square_weights = np.array([c.weights for c in covariances])[:, None]
        self._shares = np.array([[*c.shares, c.sharpness] for c in covariances]).T[:, :, None, None]
        self._Z, self._S = (np.array(padded([getattr(c, name) for c in covariances], 0)) for name in "ZS")
        self._norms = np.vecdot(self._Z, self._Z)[:, None]
        self._white = np.array(padded([process.white for process in processes], 0, 1))
        self._weights = np.vstack(padded([process.weights for process in processes], 1))
        sizes = np.array([len(process.weights) for process in processes])
        #: Each output's process.
        self.owner = np.repeat(np.arange(len(sizes)), sizes)
        self._lone = int(np.argmax(np.append(sizes, 2) > 1))
        ends = np.cumsum(sizes).tolist()
        self._groups = [(k, slice(ends[k] - sizes[k], ends[k])) for k in range(self._lone, len(sizes))]
        self.warp = Warp(*np.hstack([process.warp for process in processes]))
        self.mean, self.unit, self.deviation = np.hstack([(p.mean, p.unit, p.deviation) for p in processes])
        #: The standard deviation of each output's noise.
        self.noise: Floats = self.deviation * np.sqrt(self._shares[3, self.owner, 0, 0])

    def to_model(self, Y: Floats) -> Floats:
        return np.asarray((self.warp.apply(Y) - self.mean) / self.unit)

    def from_model(self, T: Floats) -> Floats:
        return self.warp.invert(T * self.unit + self.mean)

    def predict(self, U: Floats, with_doubt: bool = True) -> tuple[Floats, Floats]:
        """The means and standard deviations at U (processes, points, inputs), as (points, outputs)."""
        z, s, _, _, covariances = self._between(U)
        means = self._weighted(covariances)
        if not with_doubt:
            return means, np.zeros_like(means)
        explained = covariances @ self._white.mT
        left = self._own(z, s)[..., 0] - np.vecdot(explained, explained)
        return means, np.sqrt(left.clip(0))[self.owner].T * self.deviation

    def at(self, u: Floats, lean: Floats) -> Floats:
        """At one point (processes, 1, inputs): the means plus `lean` deviations, then their slopes, as rows."""
        rough, squares, products, _, sharpness = self._shares
        z, s, dot, falloff, covariances = self._between(u)
        pulls, by_s = rough * sharpness * falloff, 2 * squares * self._square_weights * u
        by_z = (1 + 2 * products * dot + pulls) * self._Z.mT - pulls * z.mT
        rows = np.concatenate([covariances, self._transform @ by_z + by_s.mT * self._S.mT], axis=1)
        values = self._weighted(rows)
        if lean.any():
            explained = covariances @ self._white.mT
            own = self._own(z, s)
            deviation = np.sqrt(np.maximum(own - np.vecdot(explained, explained)[..., None], own * 1e-13))
            own_slope = (z * (1 + 2 * products * np.vecdot(z, z)[..., None])) @ self._transform.mT + by_s * s
            slope = (own_slope - (explained @ self._white) @ rows[:, 1:].mT) / deviation
            values += np.concatenate([deviation, slope], axis=2)[self.owner, 0].T * (lean * self.deviation)
        return values

    def believe(self, u: Floats) -> None:
        """Take the prediction at one point for its result, which leaves the means and removes the doubt there."""
        z, s, _, _, covariances = self._between(u)
        explained, own = covariances @ self._white.mT, self._own(z, s)
        left = np.maximum(own - np.vecdot(explained, explained)[..., None], own * 1e-10) + self._shares[3]
        row = np.concatenate([-explained @ self._white, np.ones_like(own)], axis=2) / np.sqrt(left)
        self._white = np.concatenate([np.pad(self._white, ((0, 0), (0, 0), (0, 1))), row], axis=1)
        self._Z, self._S = np.concatenate([self._Z, z], axis=1), np.concatenate([self._S, s], axis=1)
        self._norms, self._weights = (
            np.vecdot(self._Z, self._Z)[:, None],
            np.pad(self._weights, ((0, 0), (0, 1))),
        )

    def _between(self, U: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        rough, squares, products, _, sharpness = self._shares
        z, s = U @ self._transform, U * U * self._square_weights
        dot = z @ self._Z.mT
        smooth, falloff = matern(sharpness * (np.vecdot(z, z)[..., None] + self._norms - 2 * dot))
        total = (1 + rough) + rough * smooth + (squares * s) @ self._S.mT + dot * (1 + products * dot)
        return z, s, dot, falloff, total

    def _own(self, z: Floats, s: Floats) -> Floats:
        rough, squares, products = self._shares[:3]
        norm = np.vecdot(z, z)[..., None]
        return np.asarray(1 + 2 * rough + norm * (1 + products * norm) + squares * np.vecdot(s, s)[..., None])

    def _weighted(self, rows: Floats) -> Floats:
        """From rows of covariances for each process to rows of outputs. Processes of one output come first."""
        lone = np.vecdot(rows[: self._lone], self._weights[: self._lone, None]).T
        if not self._groups:
            return np.asarray(lone)
        return np.hstack([lone, *(rows[k] @ self._weights[columns].T for k, columns in self._groups)])
