"""Gaussian processes of every output, and what they say about a design."""

from typing import NamedTuple

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.models.gaussian_process import GaussianProcess

from ..evidence import Evidence, features, labelled_axes
from ..local_model import MOST_CONSTRAINTS, rules_at
from ..subproblem import solve
from .elites import Frame

#: How far inside its limits a design aims even when their models are exact, in model units.
INSET = 2e-6
POLISHING_STEPS = 12
#: Polishing takes objectives to be this many deviations worse. Hope would send idle variables to their bounds.
PESSIMISM = 0.3
#: No objective's extent counts as less than this share of the others', each in its model's units.
LEAST_EXTENT = 0.4


class Forecast(NamedTuple):
    """For each design: its objectives in model units, and how likely it is to succeed and meet every limit."""

    mean: Floats
    deviation: Floats
    log_chance: Floats


def _worth_modelling(Y: Floats, n_obj: int) -> Ints:
    """The objectives, the limits that any design comes close to, and the failures if there are any."""
    G = Y[:, n_obj:-1]
    high, low = np.fmax.reduce(G), np.fmin.reduce(G)
    closeness = high / (high - low + 1e-100)
    close = np.argsort(-closeness, kind="stable")[: min(MOST_CONSTRAINTS, np.count_nonzero(closeness > -0.5))]
    return np.array([*range(n_obj), *np.sort(close + n_obj), *[Y.shape[1] - 1] * bool(Y[:, -1].any())])


class Beliefs:
    def __init__(self, evidence: Evidence, settings: Floats, turn: int, share: float, run: Run) -> None:
        """`share` of the outputs have their hyperparameters tuned, in turn."""
        self._run, n_obj, n_out = run, run.n_obj, evidence.Y.shape[1]
        columns = _worth_modelling(evidence.Y, n_obj)
        failures = columns == n_out - 1
        retuned = int(np.ceil(min(len(columns), 12) * share))
        inputs, Y = features(evidence.X, run), evidence.Y[:, columns]
        low, high = np.fmin.reduce(Y), np.fmax.reduce(Y)
        # Unlike designs that tie at an output's least value show that it goes no lower. A logarithm would
        # make the most of such ties.
        floored = (Y - low <= 1e-9 * (high - low)).sum(axis=0) >= 2
        self._process = GaussianProcess(
            inputs,
            Y,
            settings[columns],
            inputs.mean(axis=0),
            retune=(turn * retuned + np.arange(retuned)) % len(columns),
            straight=np.flatnonzero(floored[:n_obj]),
            labels=np.flatnonzero(failures),
        )
        self.settings = settings.copy()
        self.settings[columns] = self._process.settings
        #: For each objective, the value below which it is not expected to go.
        self.floors = np.where(floored, self._process.to_model(low), -np.inf)[:n_obj]
        self._limits = self._process.to_model(2 * INSET * failures)[n_obj:]
        #: Caution cannot help to meet both sides of an equality.
        self._cautious = ((columns < n_out - 1 - 2 * run.n_eq) | failures)[n_obj:]
        self._padding = len(columns) - n_obj

    def to_model(self, F: Floats) -> Floats:
        return self._process.to_model(np.pad(F, ((0, 0), (0, self._padding))))[:, : F.shape[1]]

    def from_model(self, T: Floats) -> Floats:
        return self._process.from_model(np.pad(T, ((0, 0), (0, self._padding))))[:, : T.shape[1]]

    def forecast(self, X: Floats) -> Forecast:
        from scipy.special import log_ndtr

        n_obj = self._run.n_obj
        mean, deviation = self._process.predict(features(X, self._run))
        chances = log_ndtr((self._limits - mean[:, n_obj:]) / (deviation[:, n_obj:] + INSET / 4))
        return Forecast(mean[:, :n_obj], deviation[:, :n_obj], chances.sum(axis=1))

    def polished(
        self, start: Floats, target: Floats, pace: Floats, caution: float, reach: float, tether: float
    ) -> Floats:
        """The design near `start` that gets furthest beyond `target` in every objective at once, each at its `pace`.

        An objective whose pace is infinite is let go. Limits are taken to be `caution` deviations worse than
        their means, and `tether` is the price of the squared step. Integers and choices stay as they are.
        """
        run, n_obj, n_var = self._run, self._run.n_obj, len(start)
        ordered = np.delete(np.arange(n_var), labelled_axes(run))
        lean = np.append(np.full(n_obj, PESSIMISM), caution * self._cautious)
        has_rules, held = run.rules(start[None]).size > 0, np.isfinite(pace)
        targets = np.append(target, self._limits - INSET * self._cautious)

        # The last variable is the step t, with objective <= target + t * pace. A little weight on the
        # objectives themselves uses up any slack that t leaves.
        weights = np.append(0.02 / np.maximum(pace, 0.5) + 1e-5, np.zeros(self._padding))
        by_step = np.append(-pace, np.zeros(self._padding))
        rows = np.append(held, np.ones(self._padding, bool))

        def model(point: Floats) -> tuple[Floats, Floats]:
            x, t = point[:-1], point[-1]
            values, slopes = self._process.at(features(x, run))
            excess = values[0] + lean * values[1] - targets
            jacobian = np.zeros((len(excess), n_var + 1))
            jacobian[:, ordered] = (slopes[0] + lean[:, None] * slopes[1])[:, : len(ordered)]
            goal, goal_slope = t + weights @ excess, weights @ jacobian + (np.arange(n_var + 1) == n_var)
            goal += tether * ((x - start) ** 2).sum()
            goal_slope[:-1] += 2 * tether * (x - start)
            jacobian[:, -1] = by_step
            excess, jacobian = excess[rows] + t * by_step[rows], jacobian[rows]
            if has_rules:
                rules, rule_slopes = rules_at(x, run)
                excess, jacobian = (
                    np.append(excess, rules),
                    np.vstack([jacobian, np.pad(rule_slopes, ((0, 0), (0, 1)))]),
                )
            return np.append(goal, excess), np.vstack([goal_slope, jacobian])

        low, high = (start + np.array([[-reach], [reach]]) * (run.levels == 0)).clip(0, 1)
        step = (model(np.append(start, 0))[0][1 : 1 + held.sum()] / pace[held]).max()
        box = np.append(low, min(step, 0) - 1), np.append(high, step + 1)
        return solve(model, np.append(start, step + 1e-9), *box, POLISHING_STEPS).x[:-1]


class Lens:
    """Maps the models' objectives to units in which the front F spans about 0 to 1, and back.

    Distances there follow the user's units or, if `transformed`, the models' transforms, such as a logarithm.
    """

    def __init__(self, beliefs: Beliefs, F: Floats, transformed: bool) -> None:
        self._beliefs, self._transformed = beliefs, transformed
        T = beliefs.to_model(F)
        self._ideal, scale = Frame.of(self._unscaled(T))
        # A front that has no extent yet in some objective would never be given one, so the models' units help.
        best = T.min(axis=0) + np.array([[0], [0.5]])
        unit = np.diff(self._unscaled(best), axis=0)[0] + 1e-100
        self._scale = np.maximum(scale, unit * max(1 / len(F), LEAST_EXTENT * np.median(scale / unit)))

    def _unscaled(self, T: Floats) -> Floats:
        return T if self._transformed else self._beliefs.from_model(T)

    def apply(self, T: Floats) -> Floats:
        return np.asarray(
            (self._unscaled(T) - self._ideal).clip(-10 * self._scale, 10 * self._scale) / self._scale
        )

    def invert(self, Z: Floats) -> Floats:
        unscaled = self._ideal + Z * self._scale
        return unscaled if self._transformed else self._beliefs.to_model(unscaled)
