"""The source for scarce data: the designs from which Gaussian processes expect the most hypervolume."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.distances import smallest
from parsimo.models.gaussian_process import first_settings
from parsimo.operators.choosing import farthest_first
from parsimo.operators.pareto import non_dominated

from ..evidence import Evidence, features
from .beliefs import Beliefs
from .elites import Frame
from .guided import varied
from .knobs import K
from .moves import Known
from .volume import Volume

SCOUTS = 50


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


class Lens:
    """Maps the models' objectives to units in which the front spans about 0 to 1, and back.

    Distances there follow the user's units or, if `transformed`, the models' transforms, such as a logarithm.
    """

    def __init__(self, beliefs: Beliefs, F: Floats, transformed: bool) -> None:
        self._beliefs, self._transformed = beliefs, transformed
        T = beliefs.to_model(F)
        self._ideal, scale = Frame.of(self._unscaled(T))
        # A front of one or two points has no extent yet, so the models' unit stands in.
        best = T.min(axis=0) + np.array([[0], [0.5]])
        self._scale = np.maximum(scale, np.diff(self._unscaled(best), axis=0)[0] / len(F) + 1e-300)

    def _unscaled(self, T: Floats) -> Floats:
        return T if self._transformed else self._beliefs.from_model(T)

    def apply(self, T: Floats) -> Floats:
        return ((self._unscaled(T) - self._ideal) / self._scale).clip(-10, 10)

    def invert(self, Z: Floats) -> Floats:
        unscaled = self._ideal + Z * self._scale
        return unscaled if self._transformed else self._beliefs.to_model(unscaled)


def _evidence(known: Known, run: Run) -> Evidence:
    """The newest results, and of the others those that lie furthest apart, the elites by preference."""
    evidence = Evidence.of(known.points, run.failed[-K.train :], n_eq=0)
    newest = smallest(-evidence.id, K.train // 4)
    rows = np.arange(len(evidence.id))
    if len(rows) > K.train:
        leading = np.union1d(newest, np.arange(len(known.elites)))
        rows = leading[
            farthest_first(evidence.X[leading], K.train * 3 // 4, np.searchsorted(leading, newest))
        ]
        rows = farthest_first(evidence.X, K.train, rows)
    return Evidence(*(column[rows] for column in evidence))


class Chooser:
    """One proposal's search on the models."""

    def __init__(self, beliefs: Beliefs, run: Run, rng: Generator) -> None:
        self._beliefs, self._run, self._rng = beliefs, run, rng
        self._optimism = K.beta * rng.choice([0, 0.5, 1, 2])

    def look_at(self, elites: Points, feasible: Floats) -> None:
        front = elites.F[non_dominated(elites.F)]
        self._lens = Lens(self._beliefs, front, self._rng.random() < K.warp)
        self._volume = Volume(self._lens.apply(self._beliefs.to_model(feasible)), self._rng)
        if len(self._run.pending):
            self._volume.add(self._hoped(self._run.pending.X)[0])

    def _hoped(self, X: Floats) -> tuple[Floats, Floats]:
        """The objectives that each design may reach, and the log of its chance to be feasible."""
        mean, deviation, log_chance = self._beliefs.forecast(X)
        return self._lens.apply(mean - self._optimism * deviation), log_chance

    def _polished(self, x: Floats, z: Floats, reach: float, only: int | None = None) -> Floats:
        """The design within `reach` of x that gets furthest beyond the objectives z, or beyond `only` one."""
        target, behind = self._lens.invert(z + np.array([[0], [0.01]]))
        pace = 100 * (behind - target) + 1e-9
        if only is not None:
            pace[np.arange(len(z)) != only] = np.inf
        caution = K.kappa * self._rng.uniform(0.4, 1.4)
        return self._beliefs.polished(x, target, pace, self._optimism, caution, reach)

    def ventures(self, elites: Points, turn: int) -> Floats:
        """One design that extends an end of the front, and one from afar, for parts that no small step leads to."""
        run, rng, end = self._run, self._rng, turn % self._run.n_obj
        X, Z = elites.X.clip(0, 1), self._lens.apply(self._beliefs.to_model(elites.F))
        best, other = Z[:, end].argmin(), rng.integers(len(X))
        afar = np.where(
            rng.random(run.n_var) < rng.uniform(0.3, 1), rng.uniform(-0.2, 1.2, run.n_var), X[other]
        )
        return np.array(
            [
                self._polished(X[best], Z[best], K.reach, end),
                self._polished(run.snap(afar[None])[0], Z[other], 1, end if rng.random() < 0.3 else None),
            ]
        )

    def choose(self, seeds: Floats, n: int) -> tuple[Floats, Floats]:
        """Evolve scouts from `seeds`, each the best along one ray. Returns them, and the `n` designs to pay for."""
        run, X = self._run, self._run.snap(seeds)
        (Z, log_chance), scouts = self._hoped(X), np.arange(len(X))
        for _ in range(K.gens):
            children = run.snap(_children(X[scouts], run, self._rng))
            X, Z, log_chance = map(
                np.concatenate, zip((X, Z, log_chance), (children, *self._hoped(children)), strict=True)
            )
            lead = self._volume.leads(Z, SCOUTS) / 0.01
            promise = np.where(lead > 1, np.log(lead.clip(1)) + 1, lead) + log_chance[:, None]
            scouts = np.union1d(promise.argmax(axis=0), smallest(-promise.max(axis=1), 10))
        fresh = run.fresh(X)
        return X[scouts], self._best(X[fresh], Z[fresh], log_chance[fresh], n)

    def _best(self, X: Floats, Z: Floats, log_chance: Floats, n: int) -> Floats:
        """One after another, the design that adds most to the front and to those before it, polished."""
        run, volume, designs = self._run, self._volume, []
        worth = volume.log_gains(Z) + log_chance
        for remaining in run.budget - run.spent - np.arange(min(n, len(X))):
            # Worth only falls as the front grows, so only the leaders need to be looked at again.
            checked = -1
            while (row := int(worth.argmax())) != checked:
                worth[row], checked = min(worth[row], volume.log_gains(Z[[row]])[0] + log_chance[row]), row
            target = volume.evenly_placed(Z[row], int(np.clip(remaining, 1, 500))) if K.even else Z[row]
            polished = run.snap(self._polished(X[row], target, K.reach)[None])
            z, chance = self._hoped(polished)
            if volume.log_gains(z)[0] + chance[0] < worth[row] - 0.2 or not run.fresh(polished)[0]:
                polished, z = X[[row]], Z[[row]]
            designs.append(polished)
            volume.add(z)
            worth[row] = -np.inf
        return np.reshape(designs, (-1, run.n_var))


def expected_best(outlook: Outlook, known: Known, n: int, run: Run, rng: Generator) -> tuple[Outlook, Floats]:
    evidence, elites = _evidence(known, run), known.elites
    share = 1.0 if outlook.turn < 2 or len(evidence.id) < 2 * run.n_var + 6 else 1 / K.tune
    beliefs = Beliefs(evidence, outlook.settings, outlook.turn, share, run)
    chooser = Chooser(beliefs, run, rng)
    feasible = known.points.F[known.points.feasible]
    chooser.look_at(elites, feasible[non_dominated(feasible)] if len(feasible) else feasible)
    seeds = [outlook.scouts, rng.permutation(elites.X)[:SCOUTS], chooser.ventures(elites, outlook.turn)]
    scouts, X = chooser.choose(np.vstack(seeds), n)
    return Outlook(beliefs.settings, scouts, outlook.turn + 1), X


def _children(parents: Floats, run: Run, rng: Generator) -> Floats:
    """Variations of the parents, some with a few variables drawn anew or sent to a bound."""
    children = varied(parents, K.kids, rng)
    redrawn = rng.random(children.shape) < rng.choice([0, 0, 1, 3], (len(children), 1)) / (run.n_var + 1)
    return np.where(redrawn, rng.uniform(-0.2, 1.2, children.shape), children)
