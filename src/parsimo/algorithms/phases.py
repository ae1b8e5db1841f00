"""What SAPO's four rivals share: a phase's batch of proposals, local solves and one-to-one replacement."""

import numpy as np

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.models.distances import nearest, squared_distances
from parsimo.operators.feasibility import feasibility_order
from parsimo.solvers.model_solve import ModelSolve

from .surrogate_de import as_evaluated, fit, fresh_trials

#: Points that differ by no more than this on every axis are the same design.
SAME = 1e-9


class Batch:
    """The proposals of one phase. None repeats an evaluated, pending or failed point, or another of them."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.X = np.empty((0, run.n_var))
        self.members: list[float] = []
        self._known = [X for X in (run.done.X, run.pending.X, run.failed.X) if len(X)]

    @property
    def spends_the_budget(self) -> bool:
        return len(self.X) >= self.run.budget - self.run.spent

    def add_first(self, trials: Floats, order: Ints, member: float = np.nan) -> None:
        """Add the first trial in `order` that is no repeat, as a challenger to `member` of the population."""
        if self._try(trials, order[:1], member) or len(order) == 1:
            return
        # Once the population has converged, most trials repeat their nearest point. Those go at once.
        done = self.run.done.X
        done = done[((done >= trials.min(axis=0) - SAME) & (done <= trials.max(axis=0) + SAME)).all(axis=1)]
        if not len(done):
            self._try(trials, order, member)
            return
        gaps = np.abs(trials - done[squared_distances(trials, done).argmin(axis=1)]).max(axis=1)
        self._try(trials, order[gaps[order] > SAME], member)

    def _try(self, trials: Floats, order: Ints, member: float) -> bool:
        for x in fresh_trials(trials, order, self.run):
            if not any(_holds(X, x) for X in (self.X, *self._known)):
                self.X = np.vstack([self.X, x])
                self.members.append(member)
                return True
        return False

    def add_best(self, trials: Floats, predicted: Floats, member: float = np.nan) -> None:
        """Add the best trial under the feasibility rule on the predictions."""
        self.add_first(trials, feasibility_order(predicted[:, 0], predicted[:, 1:]), member)

    def add(self, x: Floats, member: float = np.nan) -> None:
        self.add_first(as_evaluated(x[None], self.run), np.arange(1), member)

    def proposal(self, state: object) -> Proposal:
        return Proposal(self.X, state, member=self.members)


def _holds(X: Floats, x: Floats) -> bool:
    axis = np.abs(x - 0.5).argmin()  # one axis rules out nearly every row, unless x is at a bound there
    close = X[np.abs(X[:, axis] - x[axis]) <= SAME]
    return bool(len(close) and np.abs(close - x).max(axis=1).min() <= SAME)


def local_solve(x: Floats, neighbours: int, run: Run, region: Floats | None = None) -> ModelSolve:
    """The model of the archive points nearest to `x`, in their bounding box or that of `region`."""
    archive = run.done
    near = nearest(x[None], archive.X, neighbours)[0]
    return ModelSolve(fit(archive, near), archive.X[near] if region is None else region)


def replace_parents(ids: Ints, told: Points, size: int, run: Run) -> Ints:
    """The population's ids once each told point has taken its member's place, if strictly better.

    Points that have no member, such as late ones of the initial design, fill the population up to `size` and
    then challenge its worst members. Places that failures left empty go to the best losers.
    """
    parents = run.take(ids)
    seats = told.tag("member", default=-1).astype(np.intp)
    seats[seats >= len(ids)] = -1
    ranked = feasibility_order(told.F[:, 0], told.G)
    strangers = ranked[seats[ranked] < 0]
    offered = np.concatenate([np.arange(len(ids), size), feasibility_order(parents.F[:, 0], parents.G)[::-1]])
    seats[strangers] = np.resize(offered, len(strangers))

    pool, seats = parents + told, np.concatenate([np.arange(len(ids)), seats])
    order = np.lexsort((np.where(pool.feasible, pool.F[:, 0], 0), pool.violation))  # parents win ties
    winners = np.unique(seats[order], return_index=True)[1]
    spare = np.delete(order, winners)[: max(size - len(winners), 0)]
    return np.asarray(pool.id[np.concatenate([order[winners], spare])])
