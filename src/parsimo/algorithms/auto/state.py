"""What `auto` remembers with one objective, and which local search suits the problem."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.operators.credit import Credit

from .bundle import Bundle
from .cloud import Cloud
from .curvature import Curvature
from .descent import Descent
from .evidence import next_id
from .partial import Partial
from .restart import Restart
from .swap import Swap
from .sweep import Sweep
from .trust_region import FIRST_RADIUS, TrustRegion

Local = TrustRegion | Descent | Bundle
#: A scout looks for a place from which a local search should follow.
Scout = Sweep | Swap | Partial | Cloud | Restart
Task = Local | Scout

#: Gaussian processes serve up to this many variables always, and up to that many when they suit.
FEW_VARIABLES, MOST_VARIABLES = 20, 60
#: After this many evaluations the cheaper search takes over. A budget this small always suits them.
SCARCE = 600


class Move(IntEnum):
    """In the order in which they are first tried: the cheap ones first."""

    REFINE = 0
    BUNDLE = 1
    SWEEP = 2
    SWAP = 3
    PARTIAL = 4
    CLOUD = 5
    RESTART = 6


#: The moves that seek another optimum than those known.
FROM_AFAR = (Move.PARTIAL, Move.CLOUD, Move.RESTART)


class Turn(NamedTuple):
    move: int
    task: Task
    #: The evaluations spent, and the best design, when the turn began.
    began: int
    best: Points
    #: The objective that the task's latest lap ended on.
    value: float = float("inf")


class State(NamedTuple):
    best: Points
    #: The local search that owns the best design, and how many laps it has run.
    leader: Local
    laps: int
    turn: Turn
    credit: Credit
    partial: Partial
    #: Where local searches have ended, and where swaps have begun.
    optima: Floats
    swaps: Floats
    #: What the first, wide stencils saw, and the finest width that the noise allows.
    overview: Curvature | None = None
    fine: float = 0.0
    #: Whether the first stencil showed each output to depend mostly on a few variables.
    sparse: bool = False
    swept_in_vain: bool = False
    #: The best design when no swap was left to try.
    all_swapped: Floats | None = None
    #: The evaluations spent when a line last showed no kink, and when one showed no bumps.
    no_kink: int = 0
    no_bumps: int = 0
    #: How many clouds have run.
    clouds: int = 0

    def doing(self, task: Task) -> "State":
        return self._replace(turn=self.turn._replace(task=task))

    def with_optimum(self, point: Points) -> "State":
        return self._replace(
            optima=np.vstack([self.optima[-39:], point.X])
            if distance(point, self.optima) > 1e-4
            else self.optima
        )

    def local_search(self, start: Points, run: Run) -> Local:
        """A new search from `start`, with what the leader has learnt that still holds there."""
        leader = self.leader
        if uses_processes(run, self.sparse):
            if isinstance(self.turn.task, Restart):  # the leader's length scales may not hold there
                return TrustRegion(start, int(start.id[0]), FIRST_RADIUS / 2)
            settings = leader.settings if isinstance(leader, TrustRegion) else None
            held = self.turn.task.axis if isinstance(self.turn.task, Swap) else None
            return TrustRegion(
                start, next_id(run), FIRST_RADIUS / (6 if held is None else 2), settings, held=held
            )
        if isinstance(leader, Descent):
            return Descent(start, fine=self.fine, curvature=leader.curvature, shares=leader.shares)
        return Descent(start, fine=self.fine)


def uses_processes(run: Run, sparse: bool = False) -> bool:
    """Gaussian processes need the fewest evaluations where they can find the few variables that matter."""
    suit = run.n_var <= MOST_VARIABLES and (sparse or run.budget <= SCARCE)
    return (suit or run.n_var <= FEW_VARIABLES) and run.spent < SCARCE


def distance(point: Points, X: Floats) -> float:
    """From a point to the nearest row of X, along the axis on which they differ most."""
    return float(abs(X - point.X).max(axis=1).min(initial=np.inf))
