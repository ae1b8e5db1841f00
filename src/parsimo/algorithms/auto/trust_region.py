"""The local search for scarce data: one design at a time, the best that Gaussian processes see nearby."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.gaussian_process import first_settings

from .evidence import Evidence, cell_widths, features, inside, lap_length
from .local_model import LocalModel

FIRST_RADIUS, WIDEST, STRUGGLING, SLOW, FINISHED = 0.3, 0.5, 0.03, 2e-3, 1e-5
#: What a miss leaves of the radius. The models learn from misses too, so it is gentle.
SHRINK = 0.86
#: Optimism is the number of standard deviations by which each output is taken to beat its prediction.
PLAIN, SAFE, BOLD = 0.0, -1.5, 1.0
#: A gain in model units below this is none.
LEAST_GAIN = 1e-6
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
    optimism: float = PLAIN
    #: The steps taken in this lap, and the longest move of the centre.
    steps: int = 0
    longest: float = 0.0
    #: An axis along which it does not move.
    held: int | None = None

    @property
    def finished(self) -> bool:
        return self.radius < FINISHED

    @property
    def slow(self) -> bool:
        return self.radius < SLOW

    @property
    def struggles(self) -> bool:
        return self.radius < STRUGGLING

    def step(self, run: Run, rng: Generator) -> tuple["TrustRegion", Floats | None]:
        """The next design, or None at the end of a lap."""
        if self.finished or self.steps >= lap_length(run):
            radius = (
                min(self.radius, max(10 * self.longest, self.radius / 10)) if self.longest else self.radius
            )
            return self._replace(steps=0, longest=0.0, radius=radius), None
        results, centre = len(run.done) + len(run.failed), self.centre.X[0]
        news = results - self.judged if self.judged else 0
        count = min(4 * run.n_var + 15, MOST_POINTS)
        evidence = Evidence.recent(run, self.centre).near(centre, count, newest=min(max(news, 4), count))
        settings = self.settings
        if settings is None:
            settings = first_settings(len(features(centre, run)), evidence.Y.shape[1])
        model = LocalModel(evidence, settings, centre, run)
        region, row = self._judge(model, evidence, news, run)
        model.anchor(row)
        region = region._replace(settings=model.settings, judged=results, steps=self.steps + 1)
        return region._choose(model, run, rng)

    def _judge(self, model: LocalModel, evidence: Evidence, news: int, run: Run) -> tuple["TrustRegion", int]:
        """Move the centre to the row of best merit, and resize the region."""
        merits = model.merit(model.observed(), self.penalty)
        was = int(np.argmax(evidence.id == self.centre.id[0]))
        eligible = (evidence.id >= self.first_id) & (evidence.Y[:, -1] == 0) & inside(evidence.X)
        eligible[was] = True
        row = int(np.argmin(np.where(eligible, merits, np.inf)))
        region = self if row == was else self._replace(centre=run.take(evidence.id[[row]]))
        if not news:
            return region, row
        workers = len(run.pending) + 1
        is_new = np.count_nonzero(evidence.id > evidence.id[row]) < news + workers - 1
        if is_new and merits[was] - merits[row] > LEAST_GAIN:
            stride = float(abs(evidence.X[row] - evidence.X[was]).max())
            radius = min(max(self.radius, 2 * stride), WIDEST)
            return region._replace(radius=radius, misses=0, longest=max(self.longest, stride)), row
        haste = 1 if self.misses < lap_length(run) else 3
        return region._replace(
            radius=self.radius * SHRINK ** (haste / workers**0.5), misses=self.misses + 1
        ), row

    def _optimism(self, run: Run, rng: Generator) -> float:
        """After a miss, step safely inside the limits; after two, go where the models know least."""
        if run.budget - run.spent <= 2:
            return -2.0
        if len(run.pending):
            return rng.uniform(SAFE, BOLD + 0.5)
        if self.misses:
            return (PLAIN, SAFE, BOLD)[self.misses % 3]
        return SAFE if not self.centre.feasible[0] and self.optimism > SAFE else PLAIN

    def _choose(self, model: LocalModel, run: Run, rng: Generator) -> tuple["TrustRegion", Floats | None]:
        centre, first = self.centre.X[0], self._optimism(run, rng)
        reach = np.maximum(self.radius, cell_widths(run))
        if len(run.pending):  # each worker gets a box of its own
            reach = reach * 2 * rng.random((2, run.n_var)) ** 2
        free = np.arange(run.n_var) != self.held
        low, high = (centre + np.array([[-1], [1]]) * reach * free).clip(0, 1)
        moved = (rng.random((CANDIDATES, run.n_var)) < rng.random((CANDIDATES, 1))) & free
        anywhere = rng.uniform(np.where(run.unordered, 0, low), np.where(run.unordered, 1, high), moved.shape)
        candidates = run.snap(np.where(moved, anywhere, centre))

        here, design = model.predict(centre[None], PLAIN), None
        for optimism in (first, max(first, 0) + BOLD):
            start = centre
            if optimism > 0:
                start = candidates[np.argmin(model.merit(model.predict(candidates, optimism), self.penalty))]
            box = np.where(run.unordered, start, [low, high])
            x, multipliers = model.best_within(start, box, optimism)
            found = model.rounded(x, box, optimism, rng) if run.levels.any() else x[None]
            # An exact penalty must exceed the multipliers.
            penalty = float(np.clip(2 * multipliers.max(initial=self.penalty / 200), 0.3, 1e4))
            region = self._replace(penalty=penalty, optimism=optimism)
            if not run.fresh(found).any():  # a repeat, or a rule forbids it
                shorter = centre + (x - centre) * 0.8 ** np.arange(1, 12)[:, None]
                found = np.vstack([run.snap(shorter), candidates])
            found = found[run.fresh(found) & (abs(found - centre).max(axis=1) > 1e-10)]
            if len(found):
                merits = model.merit(model.predict(found, optimism), penalty)
                design = found[merits.argmin()]
                if model.merit(here, penalty)[0] - merits.min() > LEAST_GAIN or not self.centre.feasible[0]:
                    return region, design
        # Even an optimist sees nothing to gain here.
        return region._replace(radius=self.radius / 3), design
