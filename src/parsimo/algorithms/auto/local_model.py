"""Gaussian processes around one point, and the design that they favour there."""

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.models.gaussian_process import GaussianProcess

from .evidence import Evidence, bands, features, labelled_axes
from .failures import caution
from .subproblem import Solution, solve

MOST_CONSTRAINTS = 40
#: Below this noise, in model units, an output counts as exact.
EXACT = 1e-3
#: How far inside an inequality a step aims, for each unit of the box's width. With exact models the solver's
#: tolerance would otherwise leave every design just infeasible.
CLEARANCE = 5e-5


def worth_modelling(Y: Floats, n_eq: int) -> Ints:
    """The objective, the constraints that come close to their limits, and the failures if there are any."""
    G = Y[:, 1:-1]
    high, low = np.fmax.reduce(G), np.fmin.reduce(G)
    closeness = np.fmax.reduce(G[:5]) / (high - low + 1e-100)  # the nearest points come first
    closeness[len(closeness) - n_eq :] = np.inf
    close = np.argsort(-closeness, kind="stable")[: min(MOST_CONSTRAINTS, np.count_nonzero(closeness > -3))]
    return np.array([0, *np.sort(close + 1), *[Y.shape[1] - 1] * bool(Y[:, -1].any())], dtype=np.intp)


class LocalModel:
    """Everything here is in model units, as *rows*: the objective, then limits that hold at or below 0."""

    def __init__(self, evidence: Evidence, settings: Floats, origin: Floats, run: Run) -> None:
        self._run, self._evidence = run, evidence
        n_out, (n, n_var) = evidence.Y.shape[1], evidence.X.shape
        self.columns = columns = worth_modelling(evidence.Y, run.n_eq)
        failures = np.flatnonzero(columns == n_out - 1)
        # Once the points outnumber the parameters, the outputs are retuned by turns.
        retuned = min(len(columns), 10)
        retuned = retuned if n < 3 * n_var + 6 else (retuned + 1) // 2
        retune = (run.spent * retuned + np.arange(retuned)) % len(columns)
        self.process = GaussianProcess(
            features(evidence.X, run),
            evidence.Y[:, columns],
            settings[columns],
            features(origin, run),
            retune,
            steps=5,
            labels=failures,
        )
        self.settings = settings.copy()
        self.settings[columns] = self.process.settings

        # An equality is two rows, one for each edge of its band.
        upper, lower = np.zeros(n_out), np.zeros(n_out)
        lower[n_out - 1 - run.n_eq : -1] = -bands(run)
        equalities = np.flatnonzero((columns >= n_out - 1 - run.n_eq) & (columns < n_out - 1))
        upper, lower = self.process.to_model(np.array([upper, lower])[:, columns])
        upper[0] = 0
        self._outputs = np.concatenate([np.arange(len(columns)), equalities])
        self._signs = np.concatenate([np.ones(len(columns)), -np.ones(len(equalities))])
        self._limits = np.concatenate([upper, lower[equalities]])
        self._risk = np.isin(self._outputs, failures)
        #: How much of its standard deviation each row is moved by, for each unit of optimism.
        self._doubt = 1.0 * ~(self._risk | np.isin(self._outputs, equalities))
        #: A design aims this far inside each band, since it will not land exactly where it aims.
        self._inset = np.zeros(len(self._outputs))
        self._inset[equalities] = self._inset[len(columns) :] = 0.1 * (upper - lower)[equalities]
        self._caution = caution(run)
        self._shift = np.zeros(len(self._outputs))
        self._ordered = np.delete(np.arange(n_var), labelled_axes(run))
        self._has_rules = run.rules(origin[None]).size > 0

    def _rows(self, T: Floats) -> Floats:
        return np.asarray((T[..., self._outputs] - self._limits) * self._signs)

    def observed(self) -> Floats:
        """The rows at each point of the evidence."""
        return self._rows(self.process.to_model(self._evidence.Y[:, self.columns]))

    def merit(self, rows: Floats, penalty: float) -> Floats:
        return np.asarray(rows[..., 0] + penalty * rows[..., 1:].clip(0).sum(axis=-1))

    def anchor(self, row: int) -> None:
        """Make the exact outputs pass through this point of the evidence, and keep it from looking risky."""
        predicted = self.predict(self._evidence.X[[row]], 0)[0]
        error = (self.observed()[row] - predicted) * (self.process.noise[self._outputs] < EXACT)
        self._shift = np.where(self._risk, -predicted.clip(0), error) + self._inset

    def predict(self, X: Floats, optimism: float) -> Floats:
        mean, deviation = self.process.predict(features(X, self._run))
        return self._rows(mean) + self._shift - self._lean(optimism) * deviation[:, self._outputs]

    def _lean(self, optimism: float) -> Floats:
        lean = optimism * self._doubt
        lean[self._risk] = -self._caution
        lean[0] = max(optimism, 0)
        return lean

    def best_within(self, start: Floats, box: Floats, optimism: float) -> Solution:
        """The best design in a box, when each output is taken to be `optimism` deviations better than its mean."""
        lean, n_var = self._lean(optimism), len(start)
        shift = self._shift + CLEARANCE * np.ptp(box, axis=0).max() * np.append(0, self._doubt[1:])

        def rows_at(x: Floats) -> tuple[Floats, Floats]:
            values, slopes = self.process.at(features(x, self._run))
            rows = self._rows(values[0]) + shift - lean * values[1, self._outputs]
            slopes = slopes[:, self._outputs, : len(self._ordered)]
            jacobian = np.zeros((len(rows), n_var))
            jacobian[:, self._ordered] = self._signs[:, None] * slopes[0] - lean[:, None] * slopes[1]
            if not self._has_rules:
                return rows, jacobian
            rules, rule_slopes = rules_at(x, self._run)
            return np.concatenate([rows, rules]), np.vstack([jacobian, rule_slopes])

        x, multipliers = solve(rows_at, start, box[0], box[1], iterations=20)
        return Solution(x, multipliers[: len(lean) - 1][~self._risk[1:]])

    def rounded(self, x: Floats, box: Floats, optimism: float, rng: Generator) -> Floats:
        """`x` with its integers rounded in a few ways, and the real variables solved again for each."""
        levels = self._run.levels
        jolts = np.vstack([np.zeros(len(x)), rng.uniform(-0.5, 0.5, (2, len(x)))])
        starts = self._run.snap(x + jolts * (levels > 0) * (box[0] < box[1]) / levels.clip(1))
        starts = starts[np.unique(starts, axis=0, return_index=True)[1]]
        return np.array([self.best_within(s, np.where(levels, s, box), optimism).x for s in starts])


def rules_at(x: Floats, run: Run) -> tuple[Floats, Floats]:
    """The rules on the inputs and their slopes. A rule that only says yes or no is left to `Run.fresh`."""
    steps = np.where(run.levels, 1 / run.levels.clip(1), 1e-7) * np.where(x > 0.5, -1, 1)
    values = np.nan_to_num(run.rules(np.vstack([x, x + np.diag(steps)])), nan=1, posinf=1, neginf=-1)
    slopes = (values[1:] - values[0]).T / steps
    graded = (abs(values) != 1).any(axis=0)
    return np.where(graded, values[0] + 1e-9 * abs(slopes).sum(axis=1), -1), slopes * graded[:, None]
