"""The surrogate as a constrained problem around one design, and its best point in a region."""

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.models.warping import HUGE
from parsimo.solvers.slsqp import Ellipsoid, Solution, solve

from ..relevance import bands
from ..surrogate import Surrogate

#: How far inside an inequality a step aims, in units of its variation. With exact models the solver's tolerance
#: would otherwise leave every design just infeasible. A step aims this share of a band inside an equality.
CLEARANCE, INSET = 2e-5, 0.1
#: The solver sees at most this many pieces for each variable, and a few more.
PIECES_PER_VARIABLE, MORE_PIECES = 3, 40
#: Iterations of the solver: a few, and more with limits and with more variables.
ITERATIONS, WITH_LIMITS, PER_VARIABLE = 5, 6, 0.3
ROUNDINGS, RESOLVED = 60, 2


class Subproblem:
    """It deals in *rows*: the pieces in units of their usual variation, with the far tails compressed.

    The objective's are 0 at the design nearest the origin, and the limits' hold at or below 0.
    """

    def __init__(self, surrogate: Surrogate, run: Run) -> None:
        self._surrogate, self._run = surrogate, run
        P, self._objective = surrogate.observed, run.owners == 0
        changes = abs(P[: 2 * run.n_var + 5] - P[0])
        units = np.maximum(
            np.median(changes, axis=0),
            0.05 * np.partition(changes, -len(changes) // 4, axis=0)[-len(changes) // 4],
        )
        self._units = np.where(units > 0, units, changes.max(axis=0) + 1e-12 * abs(P[0]) + 1 / HUGE)
        highest = P[0, self._objective].argmax()
        self._units[self._objective] = self._units[highest]
        self._offsets = self._objective * P[0, highest]
        self._bands = bands(run)
        self._seen = surrogate.relevance.pieces[: PIECES_PER_VARIABLE * run.n_var + MORE_PIECES]
        self._has_rules = run.rules(surrogate.X[:1]).size > 0

    def merits(self, P: Floats, penalty: float) -> Floats:
        rows = np.arcsinh((P - self._offsets) / self._units)
        broken = rows[:, ~self._objective].clip(0).sum(axis=1)
        return np.asarray(rows[:, self._objective].max(axis=1) + penalty * broken)

    def predicted(self, X: Floats, optimism: float, penalty: float) -> Floats:
        """The merits that the surrogate expects, with a price on the risk of failure."""
        merits = self.merits(self._surrogate.pieces(X, self._optimism(optimism)), penalty)
        risks = self._surrogate.risk(np.vstack([self._surrogate.X[:1], X]))
        return merits + 10 * (risks[1:] > max(risks[0], 0) + 1e-3)

    def _optimism(self, optimism: float) -> Floats | float:
        """Caution is for the limits alone."""
        if optimism >= 0:
            return optimism
        relevance = self._surrogate.relevance
        each = np.full(len(relevance.direction), optimism)
        each[relevance.outputs[: relevance.n_leading]] = 0
        return each

    def best_within(self, start: Floats, box: Floats, region: Ellipsoid, optimism: float) -> Solution:
        surrogate, seen, each = self._surrogate, self._seen, self._optimism(optimism)
        units, objective = self._units[seen], self._objective[seen]
        inside = np.where(self._bands[seen], INSET * self._bands[seen], CLEARANCE * units * ~objective)
        offsets, allowed_risk = self._offsets[seen] - inside, max(surrogate.risk_at(region.centre)[0], 0)

        def rows_at(x: Floats) -> tuple[Floats, Floats]:
            pieces, slopes = surrogate.at(x, each)
            scaled = (pieces[seen] - offsets) / units
            rows, jacobian = np.arcsinh(scaled), slopes[seen] / (units * np.hypot(1, scaled))[:, None]
            if surrogate.has_failures:
                risk, risk_slopes = surrogate.risk_at(x)
                rows, jacobian = np.append(rows, risk - allowed_risk), np.vstack([jacobian, risk_slopes])
            if self._has_rules:
                rules, rule_slopes = rules_at(x, self._run)
                rows, jacobian = np.append(rows, rules), np.vstack([jacobian, rule_slopes])
            return rows, jacobian

        pieces, hessian = int(objective.sum()), surrogate.gauss_newton(start)
        iterations = int(ITERATIONS + WITH_LIMITS * (len(seen) > 1) + PER_VARIABLE * len(start))
        x, multipliers = solve(rows_at, start, box[0], box[1], iterations, region, hessian, pieces)
        return Solution(x, multipliers[: len(seen) - pieces])

    def rounded(
        self, x: Floats, box: Floats, region: Ellipsoid, optimism: float, penalty: float, rng: Generator
    ) -> Floats:
        """`x` with its integers rounded in many ways, and the real variables solved again for the best."""
        run, moving = self._run, (self._run.levels > 0) & (box[0] < box[1])
        jolts = rng.uniform(-1, 1, (ROUNDINGS, len(x))) * np.linspace(0, 1.2, ROUNDINGS)[:, None]
        X = run.snap(x + jolts * moving / run.levels.clip(1))
        if run.levels.all():
            return X
        X = X[np.sort(np.unique(X, axis=0, return_index=True)[1])]
        chosen = dict.fromkeys([0, *self.predicted(X, optimism, penalty).argsort()[:RESOLVED].tolist()])
        solved = []
        for start in X[list(chosen)]:
            there = region._replace(centre=np.where(run.levels, start, region.centre))
            solved.append(self.best_within(start, np.where(run.levels, start, box), there, optimism).x)
        return np.array(solved)


def rules_at(x: Floats, run: Run) -> tuple[Floats, Floats]:
    """The rules on the inputs and their slopes. A rule that only says yes or no is left to `Run.fresh`."""
    steps = np.where(run.levels, 1 / run.levels.clip(1), 1e-7) * np.where(x > 0.5, -1, 1)
    values = np.nan_to_num(run.rules(np.vstack([x, x + np.diag(steps)])), nan=1, posinf=1, neginf=-1)
    slopes = (values[1:] - values[0]).T / steps
    graded = (abs(values) != 1).any(axis=0)
    return np.where(graded, values[0] + 1e-9 * abs(slopes).sum(axis=1), -1), slopes * graded[:, None]
