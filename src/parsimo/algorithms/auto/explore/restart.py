"""Local searches from other places: good designs that no better one lies near, or the best design shaken."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.distances import squared_distances

from ..incumbent import ranked
from ..local.quasi_newton import QuasiNewton
from ..local.search import Rival, iteration_length
from ..local.trust_region import TrustRegion
from ..neighbours import MEMORY
from ..strategy import Context

#: Up to this many variables the rival is a trust region, and beyond them finite differences.
FEW_VARIABLES = 24
#: The designs among which starts are sought, and the starts and optima that are remembered.
RECENT, REMEMBERED = 400, 60
SCOUTS, RADIUS, CATCHING_UP, SHAKEN = 0.5, 0.5, 0.25, 0.35


class Restart(NamedTuple):
    rival: Rival | None = None
    #: Where earlier rivals began and ended, and the best designs meanwhile.
    visited: tuple[int, ...] = ()
    optima: tuple[int, ...] = ()
    #: The designs that it has tried as starts since the last rival.
    scouts: tuple[int, ...] = ()

    def applies(self, context: Context) -> bool:
        run = context.run
        has_time = self.rival is not None or context.left > 2 * iteration_length(run)
        return run.n_obj == 1 and has_time and len(run.done) > 2 * iteration_length(run)

    def promise(self, context: Context) -> float:
        return CATCHING_UP * bool(self.rival and self.rival.iterations > 1)

    def update(self, told: Points, context: Context) -> "Restart":
        if self.rival:
            return self._replace(rival=self.rival.told(told))
        return self._replace(scouts=(*self.scouts, *told.id.tolist()))

    def propose(self, n: int, context: Context, rng: Generator) -> Proposal:
        run, rival, best = context.run, self.rival, int(context.elites.id[0])
        if rival is None and run.n_var > FEW_VARIABLES and rng.random() < LEAPS and not self.scouts:
            rival, start = Rival(QuasiNewton(best, LEAP_WIDTH, leap=True)), best
        if rival is None:
            if len(self.scouts) < 1 + SCOUTS * min(run.n_var, 10):
                return Proposal(_scouts(n, context, rng), self)
            start, room = self._start(run, rng)
            search = (
                TrustRegion(start, float(np.clip(RADIUS * room, 0.03, 0.3)), is_remote=True)
                if run.n_var <= FEW_VARIABLES
                else QuasiNewton(start, 0.0)
            )
            rival = Rival(search)
        state = self if self.rival else self._replace(visited=(*self.visited, start)[-REMEMBERED:])
        optima = tuple(dict.fromkeys((*self.optima, best)))[-REMEMBERED:]
        rival, X = rival.step(n, run.take(np.array(optima)).X, context, rng)
        if X is None:
            return context.nothing(Restart(None, state.visited, (*optima, rival.search.centre)))
        return Proposal(X, state._replace(rival=rival))

    def _start(self, run: Run, rng: Generator) -> tuple[int, float]:
        """Nearest-better clustering: a good design that lies far from any better one, and that distance."""
        recent = run.done[-MEMORY:]
        points = recent[ranked(recent, run)]
        points = points[(np.arange(len(points)) < RECENT) | np.isin(points.id, self.scouts)]
        squares = squared_distances(points.X, points.X)
        room = np.sqrt(np.where(np.tri(len(points), k=-1, dtype=bool), squares, np.inf).min(axis=1))
        if known := [*self.visited, *self.optima]:
            room = np.minimum(
                room, np.sqrt(squared_distances(points.X, run.take(np.array(known)).X).min(axis=1))
            )
        room[0] = 0
        apart = np.flatnonzero(room >= APART * room.max())
        row = apart[0]
        return int(points.id[row]), float(room[row])


APART, LEAPS, LEAP_WIDTH = 0.6, 0.7, 0.35


def _scouts(n: int, context: Context, rng: Generator) -> Floats:
    """The loneliest of some candidates: from anywhere, or the best design with some variables shaken."""
    run, best = context.run, context.elites.X
    X = rng.random((5 + n, run.n_var))
    if rng.random() < SHAKEN:
        moved = rng.random(X.shape) < rng.uniform(0.3, 1)
        X = np.where(moved, rng.normal(best, np.exp(rng.uniform(np.log(0.05), np.log(0.4))), X.shape), best)
    X = run.snap(X)
    room = squared_distances(X, np.vstack([run.done.X[-500:], run.pending.X])).min(axis=1) * run.fresh(X)
    if len(failed := run.failed.X[-500:]):  # a design next to a failure is likely to fail
        room *= 0.01 + (squared_distances(X, failed).min(axis=1) > room)
    return X[np.argsort(-room)[:n]]
