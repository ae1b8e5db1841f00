"""`auto` for one objective. docs/auto.md explains the design.

One local search *leads*: it owns the best design and refines it lap by lap. When it slows, other moves take
turns with it. All work on one archive.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.distances import squared_distances
from parsimo.operators.credit import Credit
from parsimo.operators.sampling import latin_hypercube

from .descent import Descent
from .evidence import Batch, inside, lap_length, leading
from .failures import Cautious
from .partial import Partial
from .state import Move, State, Turn, uses_processes
from .sweep import Sweep
from .trust_region import FIRST_RADIUS, TrustRegion
from .turns import after_lap, has_returned, next_turn

#: If this many tasks in a row have nothing to propose, a design is drawn at random.
IDLE_TASKS = 8


@dataclass(frozen=True)
class SingleSearch(Algorithm[State]):
    def initial(self, run: Run, rng: Generator) -> Floats:
        """The centre of the box, and for Gaussian processes a few more points. A stencil is its own design."""
        size = min(3 * run.n_var // 4 + 2, max(run.budget // 3, 1)) if uses_processes(run) else 1
        size -= int(np.count_nonzero(inside(run.done.X)))
        return np.vstack([np.full(run.n_var, 0.5), latin_hypercube(size - 1, run.n_var, rng)])[: max(size, 0)]

    def points_to_start(self, run: Run) -> int:
        return 2 if uses_processes(run) else 1

    def start(self, run: Run, rng: Generator) -> State:
        best = leading(run.done, run)
        leader = TrustRegion(best, 0, FIRST_RADIUS) if uses_processes(run) else Descent.first(best, run)
        turn = Turn(int(Move.REFINE), leader, run.spent, best)
        return State(best, leader, 0, turn, Credit.even(len(Move)), Partial.fresh(run), best.X[:0])

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        if not inside(state.best.X)[0]:  # so far there were only a warm start's rows from outside the bounds
            return self.start(run, rng)
        return state._replace(best=leading(state.best + told, run))

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        for _ in range(IDLE_TASKS if inside(state.best.X)[0] else 0):
            state, X = _step(state, _wary(state, run), rng)
            if X is not None:
                # Tasks give probes along the axes as rows of a matrix, and any other design as a vector.
                return Proposal(X, state, probe=X.ndim > 1)
        return Proposal(rng.random(run.n_var), state)


def _wary(state: State, run: Run) -> Run:
    """A trust region models the failures itself. The other tasks see risky designs as already taken."""
    task = state.turn.task
    if not len(run.failed) or isinstance(task, TrustRegion):
        return run
    return cast(Run, Cautious(run, (task.centre if isinstance(task, Descent) else state.best).X[0]))


def _step(state: State, run: Run, rng: Generator) -> tuple[State, Floats | None]:
    """Let the current task propose. If it has nothing to, move on to the next."""
    task = state.turn.task
    if isinstance(task, Batch):
        if task.awaited(run):
            return state, _restart_point(state, run, rng)
        if not len(arrived := task.successes(run)):
            return state.doing(Batch.of(1, run)), _restart_point(state, run, rng)
        start = arrived[[int(task.holds(arrived).argmax())]]
        return state.doing(state.local_search(start, run, FIRST_RADIUS / 2)), None

    if isinstance(task, Partial):
        if run.spent - state.turn.began < lap_length(run):
            task, X = task.step(state.best, run, rng)
            if X is not None:
                return state.doing(task), X
        return next_turn(state._replace(partial=task), run, rng), None

    task, X = task.step(run, rng)
    if X is not None and not (isinstance(task, TrustRegion) and has_returned(state, task)):
        return state.doing(task), X
    if not isinstance(task, Sweep):
        return after_lap(state.doing(task), task, run, rng), None
    if task.centre.id[0] == task.base.id[0]:
        return next_turn(state, run, rng), None
    return state.doing(state.local_search(task.centre, run)), None


def _restart_point(state: State, run: Run, rng: Generator) -> Floats:
    """The loneliest of some candidates: from anywhere, or the best design with some variables shaken."""
    X, best, modelled = rng.random((20, run.n_var)), state.best.X, uses_processes(run, state.sparse)
    if not modelled or rng.random() < 0.5:
        scale = np.exp(rng.uniform(np.log(0.05 if modelled else 1e-3), np.log(0.4)))
        X = np.where(rng.random(X.shape) < rng.uniform(0.3, 1), rng.normal(best, scale, X.shape), best)
    X = run.snap(X)
    for _ in range(4):  # while every one is forbidden or risky, come closer to the best design
        if not run.fresh(X).any():
            X = run.snap((X + best) / 2)
    room = squared_distances(X, run.done.X[-500:]).min(axis=1)
    return np.asarray(X[np.argmax(room * run.fresh(X))])
