"""Models of the simulator's own outputs, with the user's formulas applied on top, and of where it fails."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.models.covariance import LEAST_SHARE, Kernel
from parsimo.models.processes import Ensemble, Process, classification, regression
from parsimo.models.warping import HUGE, Warp

from .inputs import Inputs
from .relevance import ALL_PROBED, Relevance, columns_of

#: The most variables that it is meant for.
MOST_VARIABLES = 60
#: The outputs with a kernel of their own, times the square of the number of points, and their least and most.
OWN_WORK, FEWEST_OWN, MOST_OWN = 200_000, 8, 40
#: The outputs whose metric turns, and how many of those that share a kernel get a new transform in one fit.
TURNING, REWARPED = 3, 4
#: Steps of likelihood search: for a new kernel, while there are few points, and from then on.
FIRST_STEPS, EARLY_STEPS, LATER_STEPS = 6, 3, 1
#: An output's other scales of the inputs are tried again after this many fits.
RETRIAL = 5
#: The key of the kernel that the other outputs share.
SHARED = -1
#: Below this noise, in model units, an output counts as exact.
EXACT = 1e-3
LEAST_CAUTION = 0.8


class Tuning(NamedTuple):
    """What one fit passes on to the next."""

    #: By output and scale of the inputs: the kernel, and the transform's centre and width.
    kernels: dict[tuple[int, int], Kernel]
    warps: dict[tuple[int, int], tuple[float, float]]
    #: Each output's best scale of the inputs.
    scales: dict[int, int]
    fits: int = 0


class Surrogate:
    """Gaussian processes on the points `ids`, failures among them, which are most precise near `origin`.

    *Optimism* is the number of standard deviations by which each output is taken to beat its prediction.
    """

    def __init__(self, run: Run, ids: Ints, origin: Floats, tuning: Tuning | None = None) -> None:
        self._run, self._inputs, self._origin = run, Inputs(run), origin
        self._X, self._Y = run.take(ids).X, run.outputs(ids).clip(-HUGE, HUGE)
        failed = np.isin(ids, run.failed.id) if len(run.failed) else np.zeros(len(ids), bool)
        rows = np.flatnonzero(~failed)
        rows = rows[np.argsort(abs(self._X[rows] - origin).max(axis=1), kind="stable")]
        X, Y = self._X[rows], self._Y[rows]
        #: The successes from the nearest on, with their pieces.
        self.ids, self.X, self.observed = ids[rows], X, run.pieces(X, Y).clip(-HUGE, HUGE)
        self.relevance = Relevance.of(X, Y, self.observed, run)
        self._offsets = {scale: self._inputs.features(origin, scale) for scale in self._inputs.scales}
        self._U = {scale: self._inputs.features(self._X, scale) - at for scale, at in self._offsets.items()}
        self._step = 1e-4 * max(float(abs(X - origin).mean()), 1e-9)
        self._nearest, self._rows = Y[0], rows
        # A limit that is reported as a violation is 0 wherever it holds.
        self._clipped = ((Y == 0).sum(axis=0) > 1) * ((Y >= 0).all(axis=0) * 1 - (Y <= 0).all(axis=0))
        self._clipped *= self._clipped == self.relevance.direction

        old = tuning or Tuning({}, {}, {})
        self.tuning = Tuning(dict(old.kernels), dict(old.warps), dict(old.scales), old.fits + 1)
        self._fitted = self._fits(Y)
        self._columns = np.concatenate([columns for columns, _, _ in self._fitted])
        self._scales = [scale for _, scale, _ in self._fitted]
        self._outputs = Ensemble([process for _, _, process in self._fitted])
        self._direction, self._shift = self.relevance.direction[self._columns], np.zeros(len(self._columns))
        boundary = classification(self._U[0], failed) if failed.any() else None
        self._failures = None if boundary is None else Ensemble([boundary])
        self.has_failures = boundary is not None
        self._caution = np.array([_caution(run) if boundary else 0.0])

    def _fits(self, Y: Floats) -> list[tuple[Ints, int, Process]]:
        """The outputs that matter most get a kernel each. Planes share one, and so do the rest."""
        U, varied = self._U[0][self._rows], np.ptp(Y, axis=0) > 1 / HUGE
        planar = _planar(U, Y) & varied
        ranked = self.relevance.outputs
        own = ranked[varied[ranked] & ~planar[ranked]]
        own = own[: int(np.clip(OWN_WORK // len(Y) ** 2, FEWEST_OWN, MOST_OWN))]
        rest = varied & ~planar
        rest[own] = False
        fits = [self._fit(output, np.array([output])) for output in own.tolist()]
        if rest.any():
            fits.append(self._fit(SHARED, np.flatnonzero(rest)))
        if planar.any() or not fits:
            columns = np.flatnonzero(planar if planar.any() else ~varied)
            kernel = Kernel.first(U.shape[1])._replace(shares=np.full(4, 2 * LEAST_SHARE))
            kernel = kernel._replace(metric=1 / (U.std(axis=0) + 1e-3 * U.std() + 1e-100))
            unwarped = Warp(*np.full((2, len(columns)), np.nan))
            fits.append((columns, 0, regression(U, Y[:, columns], kernel, unwarped, 0, (), 0 * columns)))
        return fits

    def _fit(self, key: int, columns: Ints) -> tuple[Ints, int, Process]:
        """On the scale of the inputs that suits these outputs best. A failure's outputs count if they arrived."""
        tuning, Y = self.tuning, self._Y[:, columns]
        rows = np.flatnonzero(np.isfinite(Y).all(axis=1))
        early = len(rows) < 2 * self._inputs.size + 6
        retrial = early or key not in tuning.scales or (tuning.fits + key) % RETRIAL == 0
        warpable = columns.tolist() if len(columns) <= ALL_PROBED else []
        rewarp = {(tuning.fits * REWARPED + i) % len(warpable) for i in range(REWARPED) if warpable}
        turns = key in self.relevance.outputs[: min(self.relevance.n_leading, TURNING)]
        fits = {}
        for scale in self._inputs.scales if retrial else [tuning.scales[key]]:
            kernel = tuning.kernels.get((key, scale))
            is_rival = scale != tuning.scales.get(key)
            steps = FIRST_STEPS if kernel is None else EARLY_STEPS if early or is_rival else LATER_STEPS
            warps = np.full((len(columns), 2), np.nan)
            for place, column in enumerate(warpable):
                warps[place] = tuning.warps.get((column, scale), np.nan)
            kernel = kernel or Kernel.first(self._inputs.size, turns)
            fits[scale] = fit = regression(
                self._U[scale][rows],
                Y[rows],
                kernel,
                Warp(*warps.T),
                steps,
                sorted(rewarp),
                self._clipped[columns],
            )
            tuning.kernels[key, scale] = fit.kernel
            for place in rewarp:
                bent = fit.warp.width[place] < 1e3 * np.ptp(Y[rows, place])
                pair = float(fit.warp.centre[place]), float(fit.warp.width[place])
                tuning.warps[warpable[place], scale] = pair if bent else (np.nan, np.nan)
        tuning.scales[key] = scale = max(fits, key=lambda scale: fits[scale].evidence + (scale == 0))
        return columns, scale, fits[scale]

    def anchor(self, id: int) -> None:
        """Make the exact outputs pass through this success, whatever the rounding."""
        row = self._rows[self.ids == id]
        error = self._outputs.to_model(self._Y[row][:, self._columns]) - self._predict(self._X[row], False)[0]
        exact = (self._outputs.noise < EXACT) & (self._clipped[self._columns] == 0)
        self._shift += error[0] * exact

    def metric(self) -> Floats:
        """Squared distances as the doubtful outputs feel them, with a determinant of 1."""
        ordered, total = self._inputs.ordered, 0.0
        sums = np.zeros((len(ordered), len(ordered)))
        for _, scale, process in self._fitted:
            slopes = self._inputs.rescaled(self._origin, scale)[1][ordered]
            transform = process.covariance.transform[: len(ordered)] * slopes[:, None]
            shares = process.covariance.shares
            doubt = min(float(process.deviation.mean() * np.sqrt(shares.sum())), 1.0)
            sums += doubt * transform @ transform.T
            total += doubt
        sums += np.diag(
            sums.diagonal() * 1e-10 + 1e-8 / (self._step * 1e4) ** 2 * (total + 1) / self._run.n_var
        )
        metric = np.eye(self._run.n_var)
        metric[np.ix_(ordered, ordered)] = sums / np.exp(np.linalg.slogdet(sums)[1] / max(len(ordered), 1))
        return metric

    def pieces(self, X: Floats, optimism: float | Floats = 0.0) -> Floats:
        """One row for each row of X. `optimism` may be one number for each output."""
        means, deviations = self._predict(X, bool(np.any(optimism)))
        return self._formulas(X, means + self._lean(optimism) * deviations)

    def values(self, X: Floats, optimism: float = 0.0) -> Floats:
        """The objectives and limits, [F, G]."""
        return columns_of(self.pieces(X, optimism), self._run)

    def draws(self, X: Floats, count: int, rng: Generator) -> Floats:
        """`count` random `values` for each row of X. All rows get the same luck, so they compare fairly."""
        means, deviations = self._predict(X, True)
        T = means + rng.normal(size=(count, 1, means.shape[1])) * deviations
        pieces = self._formulas(np.tile(X, (count, 1)), T.reshape(count * len(X), -1))
        return columns_of(pieces, self._run).reshape(count, len(X), -1)

    def at(self, x: Floats, optimism: float | Floats = 0.0) -> tuple[Floats, Floats]:
        """The pieces at one point, and their slopes as rows."""
        pieces = self._run.pieces(*self.tangent(x, optimism)).clip(-HUGE, HUGE)
        return pieces[0], (pieces[1 : 1 + len(x)] - pieces[1 + len(x) :]).T / (2 * self._step)

    def gauss_newton(self, x: Floats) -> Floats | None:
        """For a sum of squares: its Hessian from the residuals' slopes, over the length of its gradient."""
        residuals = self._run.squares(*self.tangent(x, 0.0))
        if residuals is None:
            return None
        slopes = (residuals[1 : 1 + len(x)] - residuals[1 + len(x) :]) / (2 * self._step)
        return np.nan_to_num(slopes @ slopes.T / (np.linalg.norm(slopes @ residuals[0]) + 1e-300))

    def tangent(self, x: Floats, optimism: float | Floats) -> tuple[Floats, Floats]:
        """x, a short step up each axis and one down, with the outputs there as their slopes foretell."""
        inputs, outputs = self._inputs, self._outputs
        rows = outputs.at(self._features(x[None]), self._lean(optimism))
        warped = ((rows[0] + self._shift) * outputs.unit + outputs.mean).clip(-200, 200)
        slopes = rows[1 : 1 + len(inputs.ordered)] * (
            self._step * outputs.unit * outputs.warp.width * np.cosh(warped)
        )
        if any(self._scales):
            by_scale = {scale: inputs.rescaled(x, scale)[1][inputs.ordered] for scale in set(self._scales)}
            slopes *= np.array([by_scale[scale] for scale in self._scales])[outputs.owner].T
        Y = np.tile(self._nearest, (1 + 2 * len(x), 1))
        changes = np.zeros((len(x), len(warped)))
        changes[inputs.ordered] = slopes
        Y[:, self._columns] = outputs.warp.invert(warped) + np.vstack([0 * warped, changes, -changes])
        steps = np.zeros((1 + 2 * len(x), len(x)))
        steps[1 + inputs.ordered, inputs.ordered] = self._step
        steps[1 + len(x) + inputs.ordered, inputs.ordered] = -self._step
        return x + steps, Y

    def risk(self, X: Floats) -> Floats:
        """Above 0 where a design looks too likely to fail."""
        if self._failures is None:
            return np.full(len(X), -1.0)
        means, deviations = self._failures.predict((self._inputs.features(X, 0) - self._offsets[0])[None])
        return np.asarray((means + self._caution * deviations)[:, 0])

    def risk_at(self, x: Floats) -> tuple[float, Floats]:
        """The risk at one point, and its slopes."""
        slopes = np.zeros(len(x))
        if self._failures is None:
            return -1.0, slopes
        rows = self._failures.at((self._inputs.features(x, 0) - self._offsets[0])[None, None], self._caution)
        slopes[self._inputs.ordered] = rows[1 : 1 + len(self._inputs.ordered), 0]
        return float(rows[0, 0]), slopes

    def believe(self, X: Floats) -> None:
        """Remove the doubt at pending points, so that optimism looks elsewhere."""
        for x in X:
            self._outputs.believe(self._features(x[None]))

    def _lean(self, optimism: float | Floats) -> Floats:
        return np.asarray(-self._direction * (optimism[self._columns] if np.ndim(optimism) else optimism))  # type: ignore[index]

    def _features(self, X: Floats) -> Floats:
        by_scale = {
            scale: self._inputs.features(X, scale) - self._offsets[scale] for scale in set(self._scales)
        }
        return np.array([by_scale[scale] for scale in self._scales])

    def _predict(self, X: Floats, with_doubt: bool) -> tuple[Floats, Floats]:
        means, deviations = self._outputs.predict(self._features(X), with_doubt)
        return means + self._shift, deviations

    def _formulas(self, X: Floats, T: Floats) -> Floats:
        Y = np.tile(self._nearest, (len(X), 1))
        Y[:, self._columns] = self._outputs.from_model(T)
        return np.nan_to_num(self._run.pieces(X, Y), nan=HUGE).clip(-HUGE, HUGE)


def _planar(U: Floats, Y: Floats) -> np.typing.NDArray[np.bool_]:
    """The outputs that a plane fits exactly, with points to spare."""
    if len(U) < U.shape[1] + 3:
        return np.zeros(Y.shape[1], bool)
    basis, changes = np.linalg.qr(U - U.mean(axis=0))[0], Y - Y.mean(axis=0)
    misfit = abs(changes - basis @ (basis.T @ changes)).max(axis=0)
    return np.asarray(misfit <= 1e-9 * np.median(abs(Y - Y[0]), axis=0) + 1e-14 * abs(Y[0]))


def _caution(run: Run) -> float:
    """By how many standard deviations a design must be on the safe side. It grows with the recent failures."""
    window = min(40 + 2 * run.n_var, max(run.spent - run.n_var, 1))
    latest = max(run.done.id.max(), run.failed.id.max(initial=0))
    share = np.count_nonzero(run.failed.id > latest - window) / (window + 10)
    return float(min(LEAST_CAUTION + 10 * share, 5))
