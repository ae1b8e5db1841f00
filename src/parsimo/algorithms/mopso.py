"""MOPSO: Coello Coello and Lechuga, Proc. Congress on Evolutionary Computation, 2002."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.operators.pareto import crowded_survivors, dominates, first_front

from .generational import Generational, founders
from .settings import check_counts, check_number


class State(NamedTuple):
    #: The non-dominated points, which lead the swarm and are the result.
    archive: Points
    #: The rest have one row a particle.
    best: Points
    position: Floats
    velocity: Floats


@dataclass(frozen=True)
class MOPSO(Generational[State]):
    """A particle swarm whose leaders come from the thinly filled cells of a grid over its archive.

    Departures: the random weights are drawn for each variable, not each particle; the archive is as large
    as the swarm; less violation dominates; a particle whose first point failed is replaced.
    """

    inertia: float = 0.4
    #: The grid's cells along each objective.
    divisions: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("inertia", self.inertia, high=1)
        check_counts(self, divisions=1)

    def start(self, run: Run, rng: Generator) -> State:
        pool = founders(run)
        swarm = pool[crowded_survivors(pool.F, pool.violation, self.size(run))]
        return State(self._archive(pool, run, rng), swarm, swarm.X, np.zeros_like(swarm.X))

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        # A particle waits for its result, unless all do.
        flying = run.pending.tag("particle", default=-1)
        everyone = np.arange(len(state.best))
        waiting = np.isin(everyone, flying)
        moving = everyone if waiting.all() else everyone[~waiting]

        # 1. Leaders: a cell is drawn in inverse proportion to its count, then one of its members.
        cells = self._cells(state.archive.F)
        odds = 1 / np.bincount(cells)[cells] ** 2
        leaders = state.archive.X[rng.choice(len(odds), len(moving), p=odds / odds.sum())]

        # 2. Flight, towards the particle's own best point and its leader.
        x = state.position[moving]
        v = self.inertia * state.velocity[moving]
        for attractor in state.best.X[moving], leaders:
            v += rng.random(x.shape, dtype=np.float32) * (attractor - x)
        position, velocity = state.position.copy(), state.velocity.copy()
        position[moving], velocity[moving] = (x + v).clip(0, 1), v

        missing = max(self.size(run) - len(everyone) - int((flying < 0).sum()), 0)
        return Proposal(
            np.vstack([position[moving], rng.random((missing, run.n_var))]),
            state._replace(position=position, velocity=velocity),
            particle=np.append(moving, np.full(missing, -1)),
        )

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        particle = told.tag("particle", default=-1).astype(np.intp)
        known = (particle >= 0) & (particle < len(state.best))
        rows = np.flatnonzero(known)

        # 3. A new point replaces a particle's best if it dominates; if neither does, a coin decides.
        new = told.F[rows], told.violation[rows]
        old = state.best.F[particle[rows]], state.best.violation[particle[rows]]
        wins = rows[dominates(*new, *old) | (~dominates(*old, *new) & (rng.random(len(rows)) < 0.5))]
        best = np.arange(len(state.best))
        best[particle[wins]] = len(state.best) + wins

        # Points of no particle fill the swarm's empty places.
        recruits = np.flatnonzero(~known)[: self.size(run) - len(state.best)]
        return State(
            self._archive(state.archive + told, run, rng),
            (state.best + told)[np.append(best, len(state.best) + recruits)],
            np.vstack([state.position, told.X[recruits]]),
            np.vstack([state.velocity, np.zeros((len(recruits), run.n_var))]),
        )

    def final_population(self, state: State, run: Run) -> Points:
        return state.archive

    def _archive(self, pool: Points, run: Run, rng: Generator) -> Points:
        # 4. On overflow, a random member of a fullest cell is dropped, again and again. That leaves the
        #    members that come earliest in a shuffle of their cell.
        front = rng.permutation(np.flatnonzero(first_front(pool.F, pool.violation)))
        cells = self._cells(pool.F[front])
        order = cells.argsort(kind="stable")
        place_in_cell = np.arange(len(front)) - cells[order].searchsorted(cells[order])
        kept = (place_in_cell + rng.random(len(front))).argsort()[: self.size(run)]
        return pool[front[order[kept]]]

    def _cells(self, F: Floats) -> Ints:
        """A number for each row, shared by the rows in one cell of the grid."""
        spans = np.ptp(F, axis=0)
        shares = (F - F.min(axis=0)) / np.where(spans > 0, spans, 1)
        coordinates = np.floor(shares * self.divisions, order="C").clip(max=self.divisions - 1)
        # Rows compared as bytes sort several times faster than with `axis=0`.
        return np.unique(coordinates.view(f"V{coordinates[0].nbytes}").ravel(), return_inverse=True)[1]
