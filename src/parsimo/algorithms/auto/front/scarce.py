"""The source for scarce data: the designs from which Gaussian processes expect the most hypervolume."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.models.distances import smallest, squared_distances
from parsimo.models.gaussian_process import first_settings
from parsimo.operators.choosing import farthest_first
from parsimo.operators.pareto import non_dominated

from ..evidence import Evidence, features
from .beliefs import Beliefs, Lens
from .guided import varied
from .moves import Known
from .volume import Volume

TRAINING = 150
SCOUTS, GENERATIONS, CHILDREN = 50, 4, 70
#: Each proposal draws one of each: how many deviations better than its mean an objective may turn out, and how
#: far the reference point lies beyond the front. A far one favours the front's ends.
OPTIMISM, MARGINS = (0.0, 0.25, 0.5, 1.0), (0.5, 0.5, 0.5, 3.0)
#: The range of how many deviations a polished design keeps from its limits.
CAUTION = (0.6, 2.1)
#: How far polishing may move each variable.
REACH = 0.25
#: With models that know nothing, the prices of squared distance: from the elites, and of a polishing step.
STRAYING, TETHER = 10.0, 6.0


class Outlook(NamedTuple):
    """What one proposal hands to the next."""

    settings: Floats  # the models' hyperparameters
    #: Unevaluated designs that the last models favoured.
    scouts: Floats
    turn: int = 0

    @classmethod
    def first(cls, run: Run) -> "Outlook":
        none = np.empty((0, run.n_var))
        return cls(first_settings(features(none, run).shape[1], run.n_obj + run.n_con + 1), none)


def expected_best(outlook: Outlook, known: Known, n: int, run: Run, rng: Generator) -> tuple[Outlook, Floats]:
    evidence = _evidence(known, run)
    early = outlook.turn < 2 or len(evidence.id) < run.n_var + 6
    beliefs = Beliefs(evidence, outlook.settings, outlook.turn, 1.0 if early else 0.3, run)
    chooser = Chooser(beliefs, known, run, rng)
    seeds = [outlook.scouts, rng.permutation(known.elites.X)[:SCOUTS], *chooser.ventures(outlook.turn)]
    scouts, X = chooser.choose(np.vstack(seeds), n)
    return Outlook(beliefs.settings, scouts, outlook.turn + 1), X


def _evidence(known: Known, run: Run) -> Evidence:
    """The newest results, and of the others those that lie furthest apart, the elites by preference."""
    evidence = Evidence.of(known.points, run.failed[-TRAINING:], n_eq=0)
    if len(evidence.id) <= TRAINING:
        return evidence
    newest = np.argsort(evidence.id)[-(TRAINING // 4) :]
    leading = np.union1d(newest, np.arange(len(known.elites)))
    rows = leading[farthest_first(evidence.X[leading], TRAINING * 3 // 4, np.searchsorted(leading, newest))]
    rows = farthest_first(evidence.X, TRAINING, rows)
    return Evidence(evidence.id[rows], evidence.X[rows], evidence.Y[rows])


class Chooser:
    """One proposal's search on the models. Its objectives Z are those seen through a `Lens`."""

    def __init__(self, beliefs: Beliefs, known: Known, run: Run, rng: Generator) -> None:
        self._beliefs, self._elites, self._run, self._rng = beliefs, known.elites, run, rng
        self._optimism = rng.choice(OPTIMISM)
        #: From 0 for exact models to 1 for ones that know nothing. The blurrier, the shorter the steps.
        self._blur = min(float(beliefs.forecast(rng.random((16, run.n_var))).deviation.mean()), 1.0)
        self._lens = Lens(
            beliefs, known.elites.F[non_dominated(known.elites.F)], transformed=rng.random() < 0.5
        )
        feasible = known.points.F[known.points.feasible]
        front = feasible[non_dominated(feasible)] if len(feasible) else feasible
        self._volume = Volume(self._lens.apply(beliefs.to_model(front)), rng.choice(MARGINS), rng)
        if len(run.pending):
            self._volume.add(self._hoped(run.pending.X)[0])

    def _hoped(self, X: Floats) -> tuple[Floats, Floats]:
        """The objectives that each design may reach, and the log of the weight that this hope deserves."""
        mean, deviation, log_chance = self._beliefs.forecast(X)
        floors = np.minimum(self._beliefs.floors, mean + 4 * deviation)  # unless the model is sure
        hoped = np.maximum(mean - self._optimism * deviation, floors)
        straying = STRAYING * self._blur * squared_distances(X, self._elites.X).min(axis=1)
        return self._lens.apply(hoped), log_chance - straying

    def _polished(self, x: Floats, z: Floats, reach: float, only: int | None = None) -> Floats:
        """The design within `reach` of x that gets furthest beyond the objectives z, or beyond `only` one."""
        target, behind = self._lens.invert(z + np.array([[0], [0.01]]))
        pace = 100 * (behind - target) + 1e-9
        if only is None:
            pace[abs(target - self._beliefs.floors) < 1e-6] *= 1e-3
        else:
            pace[np.arange(len(z)) != only] = np.inf
        caution, tether = self._rng.uniform(*CAUTION), TETHER * self._blur * self._rng.random() ** 3
        return self._run.snap(self._beliefs.polished(x, target, pace, caution, reach, tether)[None])

    def ventures(self, turn: int) -> list[Floats]:
        """A design that extends an end of the front, and one from afar, for parts that no small step leads to."""
        run, rng, end = self._run, self._rng, turn % self._run.n_obj
        X, Z = self._elites.X.clip(0, 1), self._lens.apply(self._beliefs.to_model(self._elites.F))
        designs = []
        if np.isinf(self._beliefs.floors[end]) or rng.random() < 0.2:
            best = Z[:, end].argmin()
            designs.append(self._polished(X[best], Z[best], REACH, end))
        if rng.random() > 2 * self._blur:
            other, redrawn = rng.integers(len(X)), rng.random(run.n_var) < rng.uniform(0.3, 1)
            afar = run.snap(np.where(redrawn, rng.uniform(-0.2, 1.2, (1, run.n_var)), X[other]))[0]
            designs.append(self._polished(afar, Z[other], 1, end if rng.random() < 0.3 else None))
        return designs

    def choose(self, seeds: Floats, n: int) -> tuple[Floats, Floats]:
        """Evolve scouts from `seeds`, each the best along one ray. Returns them, and `n` designs to pay for."""
        X = self._run.snap(seeds)
        (Z, log_weight), scouts = self._hoped(X), np.arange(len(X))
        for _ in range(GENERATIONS):
            children = self._children(X[scouts])
            hopes, weights = self._hoped(children)
            X, Z, log_weight = np.vstack([X, children]), np.vstack([Z, hopes]), np.append(log_weight, weights)
            lead = self._volume.leads(Z, SCOUTS) / 0.01
            promise = np.where(lead > 1, np.log(lead.clip(1)) + 1, lead) + log_weight[:, None]
            scouts = np.union1d(promise.argmax(axis=0), smallest(-promise.max(axis=1), 10))
        fresh = self._run.fresh(X)
        return X[scouts], self._best(X[fresh], Z[fresh], log_weight[fresh], n)

    def _children(self, parents: Floats) -> Floats:
        """Variations of the parents, some with a few variables drawn anew or sent to a bound."""
        run, rng = self._run, self._rng
        children = varied(parents, CHILDREN, rng)
        redrawn = rng.random(children.shape) < rng.choice([0, 0, 1, 3], (CHILDREN, 1)) / (run.n_var + 1)
        anew = np.where(run.unordered, rng.random(children.shape), rng.uniform(-0.2, 1.2, children.shape))
        return run.snap(np.where(redrawn, anew, children))

    def _best(self, X: Floats, Z: Floats, log_weight: Floats, n: int) -> Floats:
        """One after another, the design that adds most to the front and to those before it, polished."""
        run, volume, designs = self._run, self._volume, []
        worth = volume.log_gains(Z) + log_weight
        for remaining in run.budget - run.spent - np.arange(min(n, len(X))):
            # Worth only falls as the front grows, so only the leaders need to be looked at again.
            checked = -1
            while (row := int(worth.argmax())) != checked:
                worth[row], checked = min(worth[row], volume.log_gains(Z[[row]])[0] + log_weight[row]), row
            x = self._polished(X[row], volume.evenly_placed(Z[row], int(np.clip(remaining, 1, 500))), REACH)
            z, weight = self._hoped(x)
            if volume.log_gains(z)[0] + weight[0] < worth[row] - 0.2 or not run.fresh(x)[0]:
                x, z = X[[row]], Z[[row]]
            designs.append(x)
            volume.add(z)
            worth[row] = -np.inf
        return np.reshape(designs, (-1, run.n_var))
