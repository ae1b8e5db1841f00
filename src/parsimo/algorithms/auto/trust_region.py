"""The local search for scarce data: one design at a time, the best that Gaussian processes see nearby."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.gaussian_process import first_settings

from .evidence import MEMORY, Evidence, features, inside
from .knobs import K
from .local_model import LocalModel

MOST_POINTS = 140
CANDIDATES = 60


class TrustRegion(NamedTuple):
    centre: Points
    #: Only designs with an id from here on can become the centre. The models learn from all.
    first_id: int
    radius: float
    #: The models' hyperparameters, which each step tunes a little further.
    settings: Floats | None = None
    #: What a unit of violation costs, in model units.
    penalty: float = 10.0
    #: How many results have been judged, and how many in a row brought no gain.
    judged: int = 0
    misses: int = 0
    optimism: float = 0.0
    #: The steps taken in this lap.
    steps: int = 0

    @property
    def finished(self) -> bool:
        return bool(self.radius < K.tol)

    @property
    def slow(self) -> bool:
        return bool(self.radius < K.crawl)

    def step(self, run: Run, rng: Generator) -> tuple["TrustRegion", Floats | None]:
        """The next design, or None at the end of a lap."""
        if self.finished or self.steps >= run.n_var + 3:
            return self._replace(steps=0), None
        results = len(run.done) + len(run.failed)
        news = results - self.judged if self.judged else 0
        recent = run.done[-MEMORY:]
        if self.centre.id[0] not in recent.id:
            recent = recent + self.centre
        count = min(K.near * run.n_var + K.near0, MOST_POINTS)
        evidence = Evidence.of(recent, run.failed[-MEMORY:], run.n_eq)
        evidence = evidence.near(self.centre.X[0], count, newest=min(max(news, 4), count))
        settings = self.settings
        if settings is None:
            settings = first_settings(features(self.centre.X, run).shape[1], evidence.Y.shape[1])
        model = LocalModel(evidence, settings, self.centre.X[0], run.spent, run)
        region, row = self._judge(model, evidence, news, run)
        model.anchor(row)
        return region._replace(settings=model.settings, judged=results, steps=self.steps + 1)._choose(
            model, run, rng
        )

    def _judge(self, model: LocalModel, evidence: Evidence, news: int, run: Run) -> tuple["TrustRegion", int]:
        """Move the centre to the point of best merit, and resize the region."""
        merits = model.merit(model.observed(), self.penalty)
        was = int(np.argmax(evidence.id == self.centre.id[0]))
        eligible = (evidence.id >= self.first_id) & (evidence.Y[:, -1] == 0) & inside(evidence.X)
        eligible[was] = True
        row = int(np.argmin(np.where(eligible, merits, np.inf)))
        region = self if row == was else self._replace(centre=run.take(evidence.id[[row]]))
        if not news:
            return region, row
        is_new = np.count_nonzero(evidence.id > evidence.id[row]) < news + len(run.pending)
        if is_new and merits[was] - merits[row] > 1e-6:
            stride = abs(evidence.X[row] - evidence.X[was]).max()
            return region._replace(
                radius=min(max(self.radius * K.keep, K.grow * stride), K.rmax), misses=0
            ), row
        shrink = K.shrink if self.misses < K.patience * (run.n_var + 3) else K.shrink**3
        return region._replace(
            radius=self.radius * shrink ** (1 / (1 + len(run.pending)) ** 0.5), misses=self.misses + 1
        ), row

    def _optimism(self, run: Run, rng: Generator) -> float:
        """By how many standard deviations each output is taken to be better than predicted."""
        if run.budget - run.spent <= 2:
            return -2.0
        if len(run.pending):
            return float(rng.uniform(-K.safe, K.bold + 0.5))
        if self.misses:
            return float([K.plain, -K.safe, K.bold][self.misses % 3])
        return float(-K.safe if not self.centre.feasible[0] and self.optimism > -K.safe else K.plain)

    def _choose(self, model: LocalModel, run: Run, rng: Generator) -> tuple["TrustRegion", Floats | None]:
        centre, optimism = self.centre.X[0], self._optimism(run, rng)
        reach = np.maximum(self.radius, np.where(run.levels, 1.1 / run.levels.clip(1), 0))
        if len(run.pending):  # each worker gets a box of its own
            reach = reach * rng.random((2, run.n_var)) ** 2 * 2
        low, high = (centre + np.array([[-1], [1]]) * reach).clip(0, 1)
        moved = rng.random((CANDIDATES, run.n_var)) < rng.random((CANDIDATES, 1))
        anywhere = rng.uniform(np.where(run.unordered, 0, low), np.where(run.unordered, 1, high), moved.shape)
        candidates = run.snap(np.where(moved, anywhere, centre))

        region, here = self, model.predict(centre[None], 0)
        for optimism in (optimism, max(optimism, 0) + K.bold):  # noqa: B020
            start = centre
            if optimism > 0:
                start = candidates[np.argmin(model.merit(model.predict(candidates, optimism), self.penalty))]
            box = np.where(run.unordered, start, [low, high])
            x, multipliers = model.best_within(start, *box, optimism)
            found = model.rounded(x, *box, optimism, rng) if run.levels.any() else x[None]
            penalty = min(max(2 * multipliers.max(initial=0), K.floor, self.penalty / K.forget), 1e4)
            region = region._replace(penalty=penalty, optimism=optimism)
            if not run.fresh(found).any():  # a repeat, or a rule forbids it
                found = np.vstack(
                    [run.snap(centre + (x - centre) * 0.8 ** np.arange(1, 12)[:, None]), candidates]
                )
            found = found[run.fresh(found) & (abs(found - centre).max(axis=1) > 1e-10)]
            if len(found):
                rows = model.predict(found, optimism)
                best = np.argmin(model.merit(rows, penalty))
                gain = model.merit(here, penalty)[0] - model.merit(rows, penalty)[best]
                if gain > K.least or not self.centre.feasible[0]:
                    return region, found[best]
        # Even an optimist sees nothing to gain here.
        region = region._replace(radius=self.radius * K.spent)
        return region, found[best] if len(found) else None
