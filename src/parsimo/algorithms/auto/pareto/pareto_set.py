"""The best known design for each position, and designs spread along the front by it."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.operators.sampling import latin_hypercube

from .evolution import TRAINING, evolved
from .front import Normalizer
from .screening import Screening, way_along

#: The tag that holds the version of the model that placed a design.
VERSION = "pareto set"


class ParetoSetModel(NamedTuple):
    """Its coordinates are the position variables, scaled so that equal steps go equally far along the front."""

    #: The anchors' best designs, in rising order of the link.
    stations: Floats = np.empty((0, 0))
    version: int = 0
    #: The newest successes that were placed by these stations, and how many designs were asked.
    ids: Ints = np.arange(0)
    asked: int = 0

    def through(self, stations: Floats) -> "ParetoSetModel":
        return self if np.array_equal(stations, self.stations) else ParetoSetModel(stations, self.version + 1)

    def told(self, points: Points) -> Self:
        return self._replace(
            ids=np.append(self.ids, points.id[points.tag(VERSION) == self.version])[-TRAINING:]
        )

    def designs(self, screening: Screening, n: int, run: Run, rng: Generator) -> Floats:
        tracks = screening.tracks
        if len(self.ids) >= 3 * len(tracks) + 5:
            known = run.take(self.ids)
            lines = zip(known.X[:, screening.positions()].T, tracks, strict=True)
            U = np.column_stack([np.interp(x, track[:, 0], way_along(track)) for x, track in lines])
            U = evolved(U, known, Normalizer.of(known.F), rng)
        else:
            # For each objective, the place at which each variable alone gave most of it up.
            corners = np.column_stack([way_along(track)[track[:, 1:-1].argmax(axis=0)] for track in tracks])
            U = np.vstack([corners, 1.2 * latin_hypercube(n, len(tracks), rng) - 0.1])
        X = self._placed(U[: 2 * n], screening)
        return X[run.fresh(X)][:n]

    def _placed(self, U: Floats, screening: Screening) -> Floats:
        X, link = self.stations[:1].repeat(len(U), axis=0), screening.link
        places = [np.interp(u, way_along(T), T[:, 0]) for u, T in zip(U.T, screening.tracks, strict=True)]
        if len(self.stations) > 1:
            t, ends = places[int(np.argmax(screening.positions() == link))], self.stations[:, link]
            left = (np.searchsorted(ends, t) - 1).clip(0, len(ends) - 2)
            along = (t - ends[left]) / (np.diff(ends)[left] + 1e-12)
            X = (self.stations[left] + along[:, None] * np.diff(self.stations, axis=0)[left]).clip(0, 1)
        X[:, screening.positions()] = np.transpose(places)
        return X
