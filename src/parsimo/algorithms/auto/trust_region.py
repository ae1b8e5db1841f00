"""The move for scarce data: one design at a time, the best that Gaussian processes see in a trust region."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.gaussian_process import first_settings

from .evidence import Evidence, features
from .knobs import K
from .local_model import LocalModel

#: How far back the search looks for points near its centre, so that a step costs the same in a long run.
MEMORY = 2_000
CANDIDATES = 60


class TrustRegion(NamedTuple):
    centre: Points
    settings: Floats  # the models' hyperparameters
    #: Only designs with an id from here on can become the centre. The models learn from all.
    first_id: int
    radius: float
    penalty: float = 10.0
    #: How many results have been judged, and how many in a row brought no gain.
    judged: int = 0
    misses: int = 0
    optimism: float = 0.0

    @classmethod
    def around(cls, centre: Points, first_id: int, run: Run, settings: Floats | None = None) -> "TrustRegion":
        if settings is None:
            settings = first_settings(features(centre.X, run).shape[1], run.n_con - run.n_eq + 2)
        return cls(centre, settings, first_id, K.r0, judged=len(run.done) + len(run.failed))

    def step(self, run: Run, rng: Generator) -> tuple["TrustRegion", Floats | None]:
        results = len(run.done) + len(run.failed)
        recent = run.done[-MEMORY:]
        if self.centre.id[0] not in recent.id:
            recent = recent + self.centre
        evidence = Evidence.of(recent, run.failed[-MEMORY:], run.n_eq)
        count = min(K.near * run.n_var + K.near0, 140)
        evidence = evidence.near(self.centre.X[0], count, newest=min(max(4, results - self.judged), count))
        model = LocalModel(evidence, self.settings, self.centre.X[0], run.spent, run)
        region, row = self._judge(model, evidence, results, run)
        if region.radius < K.tol:
            return region, None
        model.anchor(row)
        return region._choose(model, run, rng)

    def _judge(
        self, model: LocalModel, evidence: Evidence, results: int, run: Run
    ) -> tuple["TrustRegion", int]:
        """Move the centre to the point of best merit, and resize the region."""
        merits = model.merit(model.observed(), self.penalty)
        was = int(np.argmax(evidence.id == self.centre.id[0]))
        eligible = (evidence.id >= self.first_id) & (evidence.Y[:, -1] == 0)
        eligible &= (abs(evidence.X - 0.5) <= 0.5 + 1e-9).all(axis=1)
        eligible[was] = True
        row = int(np.argmin(np.where(eligible, merits, np.inf)))
        radius, misses = self.radius, self.misses
        if results > self.judged:
            stride = abs(evidence.X[row] - evidence.X[was]).max()
            if (
                merits[was] - merits[row] > 1e-6
                and evidence.id[row] >= np.sort(evidence.id)[self.judged - results :][0]
            ):
                radius, misses = min(max(radius * K.shrink, K.grow * stride), K.rmax), 0
            else:
                radius, misses = radius * K.shrink, misses + 1
        centre = self.centre if row == was else run.take(evidence.id[[row]])
        return self._replace(
            centre=centre, settings=model.settings, radius=radius, misses=misses, judged=results
        ), row

    def _optimism(self, run: Run, rng: Generator) -> float:
        if len(run.pending):
            return float(rng.uniform(-K.safe, 2))
        if run.budget - run.spent <= 3:
            return -2.0
        if self.misses % 2:
            return float(K.bold)
        if not self.centre.feasible[0] and self.optimism >= 0:
            return -float(K.safe)
        return float(K.plain)

    def _choose(self, model: LocalModel, run: Run, rng: Generator) -> tuple["TrustRegion", Floats]:
        centre, optimism = self.centre.X[0], self._optimism(run, rng)
        reach = np.maximum(self.radius, np.where(run.levels, 1.1 / run.levels.clip(1), 0))
        if len(run.pending):  # each worker gets a box of its own
            reach = reach * rng.random((2, run.n_var)) ** 2 * 2
        low, high = (centre + np.array([[-1], [1]]) * reach).clip(0, 1)

        moved = rng.random((CANDIDATES, run.n_var)) < rng.random((CANDIDATES, 1))
        anywhere = rng.uniform(np.where(run.unordered, 0, low), np.where(run.unordered, 1, high), moved.shape)
        candidates = run.snap(np.where(moved, anywhere, centre))
        start = centre
        if optimism > 0:
            start = candidates[np.argmin(model.merit(model.predict(candidates, optimism), self.penalty))]
        low, high = np.where(run.unordered, start, low), np.where(run.unordered, start, high)
        x, multipliers = model.best_within(start, low, high, optimism)
        solutions = model.rounded(x, low, high, optimism, rng) if run.levels.any() else x[None]

        penalty = max(2 * multipliers.max(initial=0), K.floor, self.penalty / 2)
        if not run.fresh(solutions).any() or abs(solutions - centre).max() < 1e-9:
            shorter = centre + (x - centre) * 0.8 ** np.arange(1, 12)[:, None]
            solutions, optimism = np.vstack([run.snap(shorter), candidates]), max(optimism, 1)
        solutions = solutions[run.fresh(solutions) & (abs(solutions - centre).max(axis=1) >= 1e-9)]
        order = np.argsort(model.merit(model.predict(solutions, optimism), penalty))
        region = self._replace(penalty=min(penalty, 1e4), optimism=optimism)
        return region, solutions[order[:1]] if len(solutions) else None
