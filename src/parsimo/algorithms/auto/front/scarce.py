"""The source for scarce data: the designs from which Gaussian processes expect the most hypervolume.

Hypervolume is measured along rays from a reference point (Deng and Zhang, 2019; Zhang and Golovin, 2020):
it is proportional to the mean of each ray's dominated length to the power of the number of objectives.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.models.distances import smallest
from parsimo.models.gaussian_process import first_settings
from parsimo.operators.choosing import farthest_first
from parsimo.operators.pareto import non_dominated
from parsimo.operators.reference_vectors import unit_rows

from ..evidence import Evidence, features
from .beliefs import Beliefs, Forecast
from .elites import Frame
from .guided import varied
from .knobs import K
from .moves import Known

RAYS, SCOUTS = 2048, 50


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


class Volume:
    """The hypervolume of the feasible designs, in the user's units or in the models' transformed ones."""

    def __init__(self, beliefs: Beliefs, elites: Points, transformed: bool, rng: Generator) -> None:
        self._beliefs, self._transformed = beliefs, transformed
        n_obj = elites.F.shape[1]
        T = beliefs.to_model(elites.F)
        F = T if transformed else elites.F
        front = non_dominated(F)
        ideal, scale = Frame.of(F)
        # A front of one or two points has no extent yet, so the models' unit stands in.
        best = T.min(axis=0, keepdims=True)
        unit = (self._seen(best + 0.5) - self._seen(best))[0]
        scale = np.maximum(scale, unit / front.sum() + 1e-300)
        self._reference, self._scale = ideal + (1 + K.margin) * scale, scale
        self.spans = np.maximum(np.ptp(T[front], axis=0), 0.5)
        rays = abs(rng.normal(size=(RAYS, n_obj)))
        if n_obj == 2:
            angles = rng.permutation(np.arange(RAYS) + 0.5) * (np.pi / 2 / RAYS)
            rays = np.column_stack([np.cos(angles), np.sin(angles)])
        self._inverse = (1 / unit_rows(rays + 1e-9)).T.astype(np.float32)
        self.covered = self.lengths(T[front]).max(axis=0).clip(0) * elites.feasible.any()

    def _seen(self, T: Floats) -> Floats:
        return T if self._transformed else self._beliefs.from_model(T)

    def lengths(self, T: Floats, rays: Ints | slice = slice(None)) -> Floats:
        """(designs, rays): how much of each ray a design with the objectives T would dominate."""
        room = ((self._reference - self._seen(T)) / self._scale).clip(-10, 10).astype(np.float32)
        lengths: Floats = room[:, :1] * self._inverse[0, rays]
        for column, inverse in zip(room.T[1:], self._inverse[1:], strict=True):
            np.minimum(lengths, column[:, None] * inverse[rays], out=lengths)
        return lengths

    def log_gains(self, lengths: Floats) -> Floats:
        """Of the volume that each design would add. One that adds none is ranked by how near it comes."""
        n_obj = len(self._inverse)
        added = (np.maximum(lengths, self.covered) ** n_obj - self.covered**n_obj).sum(axis=1, dtype=float)
        nearness = (lengths - self.covered).max(axis=1).astype(float)
        return np.where(added > 0, np.log(added + 1e-300), 100 * nearness - 12)

    def cover(self, lengths: Floats) -> None:
        self.covered = np.vstack([self.covered, lengths]).max(axis=0)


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


def expected_best(outlook: Outlook, known: Known, n: int, run: Run, rng: Generator) -> tuple[Outlook, Floats]:
    evidence = _evidence(known, run)
    share = 1.0 if outlook.turn < 2 or len(evidence.id) < 2 * run.n_var + 6 else 1 / K.tune
    beliefs = Beliefs(evidence, outlook.settings, outlook.turn, share, run)
    volume = Volume(beliefs, known.elites, rng.random() < K.warp, rng)
    optimism = K.beta * rng.choice([0, 0.5, 1, 2])

    def hoped(forecast: Forecast) -> Floats:
        return forecast.mean - optimism * forecast.deviation

    if len(run.pending):
        forecast = beliefs.forecast(run.pending.X)
        volume.cover(volume.lengths(hoped(forecast)))

    def polished(x: Floats, pace: Floats, reach: float = K.reach) -> Floats:
        return beliefs.polished(x, pace, optimism, K.kappa * rng.uniform(0.4, 1.4), reach)

    # Scouts evolve on the models, each the best along one ray. Two more go for an end of the front: one from
    # the present end, and one from afar, which finds the parts that no small step leads to.
    elites = known.elites.X.clip(0, 1)
    end = outlook.turn % run.n_obj
    pace = np.where(np.arange(run.n_obj) == end, volume.spans, np.inf)
    afar = np.where(rng.random(run.n_var) < 0.6, rng.random(run.n_var), rng.choice(elites))
    ends = [
        polished(elites[known.elites.F[:, end].argmin()], pace),
        polished(run.snap(afar[None])[0], pace, 1),
    ]
    X = run.snap(np.vstack([outlook.scouts, rng.permutation(elites)[:SCOUTS], *ends]))
    forecast, scouts = beliefs.forecast(X), np.arange(len(X))
    rays = rng.choice(RAYS, SCOUTS, replace=False)
    for _ in range(K.gens):
        children = run.snap(_children(X[scouts], run, rng))
        X = np.vstack([X, children])
        forecast = Forecast(*map(np.concatenate, zip(forecast, beliefs.forecast(children), strict=True)))
        ahead = (volume.lengths(hoped(forecast), rays) - volume.covered[rays]) / 0.01
        promise = np.where(ahead > 1, np.log(ahead.clip(1)) + 1, ahead) + forecast.log_chance[:, None]
        scouts = np.unique(promise.argmax(axis=0))
        scouts = np.union1d(scouts, smallest(-promise.max(axis=1), 10))
    outlook = Outlook(beliefs.settings, X[scouts], outlook.turn + 1)

    fresh = np.flatnonzero(run.fresh(X))
    X, lengths, log_chance = X[fresh], volume.lengths(hoped(forecast)[fresh]), forecast.log_chance[fresh]
    designs = []
    for _ in range(min(n, len(X))):
        row = int((volume.log_gains(lengths) + log_chance).argmax())
        pair = np.vstack([X[row], run.snap(polished(X[row], volume.spans)[None])])
        forecast = beliefs.forecast(pair)
        both = volume.lengths(hoped(forecast))
        better = int(
            np.where(run.fresh(pair), volume.log_gains(both) + forecast.log_chance, -np.inf).argmax()
        )
        designs.append(pair[better])
        volume.cover(both[better])
        log_chance[row] = -np.inf
    return outlook, np.reshape(designs, (-1, run.n_var))


def _children(parents: Floats, run: Run, rng: Generator) -> Floats:
    """Variations of the parents, some with a few variables drawn anew or sent to a bound."""
    children = varied(parents, K.kids, rng)
    redrawn = rng.random(children.shape) < rng.choice([0, 0, 1, 3], (len(children), 1)) / (run.n_var + 1)
    return np.where(redrawn, rng.uniform(-0.2, 1.2, children.shape), children)
