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
from parsimo.operators.credit import Credit
from parsimo.operators.sampling import latin_hypercube

from .cloud import Cloud
from .descent import Descent
from .evidence import inside, leading
from .failures import Cautious
from .partial import Partial
from .state import Local, Move, State, Task, Turn, uses_processes
from .trust_region import FIRST_RADIUS, TrustRegion
from .verdicts import after_lap, after_scouting, has_returned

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
        return State(
            best, leader, 0, turn, Credit.even(len(Move)), Partial.fresh(run), best.X[:0], best.X[:0]
        )

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        if not inside(state.best.X)[0]:  # so far there were only a warm start's rows from outside the bounds
            return self.start(run, rng)
        return state._replace(best=leading(state.best + told, run))

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        for _ in range(IDLE_TASKS if inside(state.best.X)[0] else 0):
            state, X = _step(state, _wary(state, run), rng)
            if X is not None:
                return Proposal(X, state, probe=_are_probes(X, state.turn.task))
        return Proposal(rng.random(run.n_var), state)


def _are_probes(X: Floats, task: Task) -> bool:
    """Probes crowd around one design. Tasks give them as rows of a matrix, and a lone design as a vector."""
    return X.ndim > 1 and not isinstance(task, Cloud)


def _wary(state: State, run: Run) -> Run:
    """A trust region models the failures itself. The other tasks see risky designs as already taken."""
    task = state.turn.task
    if not len(run.failed) or isinstance(task, TrustRegion):
        return run
    return cast(Run, Cautious(run, (task.centre if isinstance(task, Descent) else state.best).X[0]))


def _step(state: State, run: Run, rng: Generator) -> tuple[State, Floats | None]:
    """Let the current task propose. If it has nothing to, move on to the next."""
    task = state.turn.task
    task, X = task.step(state.best, run, rng) if isinstance(task, Partial) else task.step(run, rng)
    state = state.doing(task)
    if X is not None and not (isinstance(task, TrustRegion) and has_returned(state, task)):
        return state, X
    if isinstance(task, Local):
        return after_lap(state, task, run, rng), None
    return after_scouting(state, task, run, rng), None
