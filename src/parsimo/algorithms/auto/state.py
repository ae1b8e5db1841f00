"""What `auto` remembers with one objective, and which local search suits the problem."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.operators.credit import Credit

from .curvature import Curvature
from .descent import Descent
from .evidence import Batch, next_id
from .partial import Partial
from .sweep import Sweep
from .trust_region import TrustRegion

Local = TrustRegion | Descent

#: Gaussian processes serve up to this many variables always, and up to that many when they suit.
FEW_VARIABLES, MOST_VARIABLES = 20, 60
#: After this many evaluations the cheaper search takes over. A budget this small always suits them.
SCARCE = 600


class Move(IntEnum):
    REFINE = 0
    SWEEP = 1
    RESTART = 2
    PARTIAL = 3


class Turn(NamedTuple):
    move: int
    #: A `Batch` is the first point of a restart. A sweep or a restart goes on as a local search.
    task: Local | Sweep | Batch | Partial
    #: The evaluations spent, and the best design, when the turn began.
    began: int
    best: Points
    #: The least feasible objective that the task's laps have ended on.
    value: float = float("inf")


class State(NamedTuple):
    best: Points
    #: The local search that owns the best design, and how many laps it has run.
    leader: Local
    laps: int
    turn: Turn
    credit: Credit
    partial: Partial
    #: Where local searches have ended.
    optima: Floats
    #: What the first, wide stencils saw, and the finest width that the noise allows.
    overview: Curvature | None = None
    fine: float = 0.0
    #: Whether the first stencil showed each output to depend mostly on a few variables.
    sparse: bool = False
    swept_in_vain: bool = False

    def doing(self, task: Local | Sweep | Batch | Partial) -> "State":
        return self._replace(turn=self.turn._replace(task=task))

    def with_optimum(self, point: Points) -> "State":
        return self._replace(
            optima=np.vstack([self.optima[-39:], point.X])
            if distance(point, self.optima) > 1e-4
            else self.optima
        )

    def local_search(self, start: Points, run: Run, radius: float = 0.05) -> Local:
        """A new search from `start`, with what the leader has learnt that still holds there."""
        leader = self.leader
        if uses_processes(run, self.sparse):
            settings = leader.settings if isinstance(leader, TrustRegion) else None
            return TrustRegion(start, next_id(run), radius, settings)
        if isinstance(leader, Descent) and self.turn.move == Move.SWEEP:
            return Descent(start, fine=self.fine, curvature=leader.curvature, shares=leader.shares)
        return Descent(start, fine=self.fine)


def uses_processes(run: Run, sparse: bool = False) -> bool:
    """Gaussian processes need the fewest evaluations where they can find the few variables that matter."""
    suit = run.n_var <= MOST_VARIABLES and (sparse or run.budget <= SCARCE)
    return (suit or run.n_var <= FEW_VARIABLES) and run.spent < SCARCE


def distance(point: Points, X: Floats) -> float:
    """From a point to the nearest row of X, along the axis on which they differ most."""
    return float(abs(X - point.X).max(axis=1).min(initial=np.inf))
