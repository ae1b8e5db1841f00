"""`auto` for one objective. docs/auto.md explains the design.

One local search *leads*: it owns the best design and refines it lap by lap. When it slows, other moves take
turns with it, each by its recent success. All work on one archive.
"""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.distances import squared_distances
from parsimo.operators.credit import Credit
from parsimo.operators.sampling import latin_hypercube

from .curvature import Curvature
from .descent import NO_BATCH, Descent
from .evidence import Batch, inside, leading, next_id
from .failures import Cautious
from .knobs import K
from .partial import Partial
from .sweep import Prices, Sweep
from .trust_region import TrustRegion

Local = TrustRegion | Descent

REFINE, SWEEP, RESTART, PARTIAL = range(4)
#: The success that each move is credited with anyway, which shares the budget when none has any.
FAITH = (0.002, 0.004, 0.04, 0.002)


class State(NamedTuple):
    best: Points
    leader: Local
    credit: Credit
    partial: Partial
    #: The move whose turn it is, what it is doing, and how things stood when the turn began.
    move: int
    task: Local | Sweep | Batch | Partial
    began: int
    best_before: Points
    #: A side search's feasible objective at the end of its last lap.
    lap_value: float = float("inf")
    #: Where local searches have ended.
    optima: Floats | None = None
    #: What the first, wide stencils saw, and the finest width that the noise allows.
    overview: Curvature | None = None
    fine: float = 0.0
    laps: int = 0
    #: Whether the latest sweep was in vain.
    swept: bool = False


def scarce(run: Run) -> bool:
    """Whether evaluations are few enough, and so dear enough, for Gaussian processes."""
    small = run.n_var <= K.gp_dim or (run.n_var <= 50 and run.budget <= 600)
    return small and run.spent < K.gp_evals


@dataclass(frozen=True)
class SingleSearch(Algorithm[State]):
    def initial(self, run: Run, rng: Generator) -> Floats:
        size = min(int(K.init * run.n_var) + K.init0, max(run.budget // 3, 1)) if scarce(run) else 1
        size -= np.count_nonzero(inside(run.done.X))
        return np.vstack([np.full(run.n_var, 0.5), latin_hypercube(size - 1, run.n_var, rng)])[: max(size, 0)]

    def start(self, run: Run, rng: Generator) -> State:
        best = leading(run.done, run)
        leader = TrustRegion(best, 0, K.r0) if scarce(run) else Descent(best, K.wide)
        return State(
            best, leader, Credit.even(len(FAITH)), Partial.fresh(run), REFINE, leader, run.spent, best
        )

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        if not inside(state.best.X)[0]:
            return self.start(run, rng)
        return state._replace(best=leading(state.best + told, run))

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        for _ in range(8 if inside(state.best.X)[0] else 0):
            state, X = _step(state, _wary(state, run), rng)
            if X is not None:
                return Proposal(X, state, probe=X.ndim > 1)
        return Proposal(rng.random(run.n_var), state)


def _wary(state: State, run: Run) -> Run:
    """A trust region models the failures itself. The other moves see risky designs as taken."""
    task = state.task
    if not len(run.failed) or isinstance(task, TrustRegion):
        return run
    return cast(Run, Cautious(run, (task.centre if isinstance(task, Descent) else state.best).X[0]))


def _step(state: State, run: Run, rng: Generator) -> tuple[State, Floats | None]:
    """Let the current task propose. If it has nothing to, move on to the next."""
    task, X = state.task, None
    if isinstance(task, Batch):  # the first point of a restart
        if task.awaited(run) or not len(arrived := task.successes(run)):
            return state._replace(task=task if task.awaited(run) else Batch.of(1, run)), _elsewhere(
                state, run, rng
            )
        start = arrived[[int(task.holds(arrived).argmax())]]
        return state._replace(task=_local(state, start, K.r_restart, run)), None
    if isinstance(task, Partial):
        if run.spent - state.began < run.n_var + 3:
            task, X = task.step(state.best, run, rng)
        state = state._replace(task=task, partial=task)
        return (state, X) if X is not None else (_next_turn(state, run, rng), None)
    task, X = task.step(run, rng)
    state = state._replace(task=task)
    if X is not None:
        return state, X
    if isinstance(task, Sweep):
        if task.centre.id[0] == task.base.id[0]:
            return _next_turn(state, run, rng), None
        return state._replace(task=_local(state, task.centre, 0.05, run)), None
    return _after_lap(state, task, run, rng), None


def _after_lap(state: State, local: Local, run: Run, rng: Generator) -> State:
    if isinstance(local, Descent):
        first_narrowing = state.overview is None and not local.wide and not local.fine
        state = state._replace(
            fine=local.fine or state.fine, overview=local.curvature if first_narrowing else state.overview
        )
    if state.move == REFINE:
        return _next_turn(state._replace(leader=local, laps=state.laps + 1), run, rng)
    if state.best.id[0] != state.best_before.id[0] and _distance(local.centre, state.best.X) < _distance(
        state.leader.centre, state.best.X
    ):
        return _next_turn(state._replace(leader=local, laps=0), run, rng)
    value = local.centre.F[0, 0] if local.centre.feasible[0] else np.inf
    hopeless = (
        state.best.feasible[0]
        and value < np.inf
        and value - state.best.F[0, 0] > K.hopeless * (state.lap_value - value)
    )
    near = K.known if isinstance(local, TrustRegion) else 1e-4
    known = (
        state.optima is not None and state.move == RESTART and _distance(local.centre, state.optima) < near
    )
    if (
        local.finished
        or hopeless
        or known
        or (isinstance(local, TrustRegion) and local.slow)
        or run.spent - state.began > 25 * (run.n_var + 3)
    ):
        return _next_turn(_with_optimum(state, local.centre), run, rng)
    return state._replace(lap_value=min(value, state.lap_value))


def _next_turn(state: State, run: Run, rng: Generator) -> State:
    best, leader = state.best, state.leader
    moved = _distance(best, state.best_before.X)
    success = (
        not leader.finished and (moved > 0 or not leader.slow) if state.move == REFINE else moved > K.moved
    )
    spent = max(run.spent - state.began, 1)
    credit = state.credit.charged(state.move, spent, K.fade * (run.n_var + 3))
    credit = credit.rewarded(spent * (success + FAITH[state.move]) * (np.arange(len(FAITH)) == state.move))
    if state.move == SWEEP:
        state = state._replace(swept=not success)
    if state.move in (SWEEP, PARTIAL, RESTART) and success and state.laps:
        leader = _local(state, best, 0.05, run)
        state = state._replace(laps=0)

    stalled = leader.finished or state.laps > K.old or (leader.slow and isinstance(leader, TrustRegion))
    available = np.array(
        [
            True,
            (stalled or (leader.slow and not state.swept)) and K.sweep,
            stalled and K.restart,
            stalled and K.partial and run.n_var <= 200,
        ],
        bool,
    )
    move = credit.next_source(available)
    if K.debug:
        print(
            run.spent,
            "end",
            state.move,
            type(state.task).__name__,
            spent,
            f"best {best.F[0, 0]:.6g}/{best.violation[0]:.2g} lead {leader.centre.F[0, 0]:.6g}/{leader.centre.violation[0]:.2g} r={leader.radius:.2g}",
            "ok" * int(success),
            "slow" * int(leader.slow),
            "fin" * int(leader.finished),
        )
    if move != REFINE and isinstance(leader, Descent):
        leader = leader._replace(batch=NO_BATCH)  # what the others evaluate is no part of its stencil
    state = state._replace(
        leader=leader, credit=credit, move=move, began=run.spent, best_before=best, lap_value=np.inf
    )
    if move == REFINE:
        return state._replace(task=_renewed(state, run, rng))
    if move == PARTIAL:
        return state._replace(task=state.partial._replace(best_id=int(best.id[0])))
    if move == SWEEP:
        if (
            isinstance(leader, Descent)
            and leader.curvature
            and leader.shares is not None
            and _distance(leader.centre, best.X) < 0.01
        ):
            prices = Prices(leader.shares[1:], leader.curvature.flexibility(leader.shares))
            return state._replace(task=Sweep(leader.centre, leader.centre, Batch.of(0, run), prices))
        return state._replace(task=Sweep(best, best, Batch.of(0, run)))
    state = _with_optimum(state, best)
    if scarce(run) or rng.random() > K.leap:
        return state._replace(task=Batch.of(0, run))
    return state._replace(task=Descent(best, K.leap_width, state.fine, state.overview, leap=True))


def _renewed(state: State, run: Run, rng: Generator) -> Local:
    """The leader, or a new search from the best design if that one is finished or has become too dear."""
    leader = state.leader
    if not leader.finished and (scarce(run) or isinstance(leader, Descent)):
        return leader
    if scarce(run):
        return _local(state, state.best, 0.05, run)
    return Descent(state.best, float(np.exp(rng.uniform(np.log(1e-4), np.log(0.1)))) * leader.finished)


def _local(state: State, start: Points, radius: float, run: Run) -> Local:
    if not scarce(run):
        if isinstance(state.leader, Descent) and state.move == SWEEP:
            return Descent(
                start, fine=state.fine, curvature=state.leader.curvature, shares=state.leader.shares
            )
        return Descent(start, fine=state.fine)
    settings = state.leader.settings if isinstance(state.leader, TrustRegion) else None
    return TrustRegion(start, next_id(run), radius, settings)


def _elsewhere(state: State, run: Run, rng: Generator) -> Floats:
    """A point to restart from: far from all that is known, or the best design with some variables shaken."""
    X = rng.random((20, run.n_var))
    if rng.random() < (K.shake if scarce(run) else 1):
        scale = np.exp(rng.uniform(np.log(0.05 if scarce(run) else 1e-3), np.log(0.4)))
        X = state.best.X + scale * rng.normal(size=X.shape)
        X = np.where(rng.random(X.shape) < rng.uniform(0.3, 1), X, state.best.X)
    X = run.snap(X)
    for _ in range(4):  # if every one is forbidden or risky, closer to the best design
        if not run.fresh(X).any():
            X = run.snap((X + state.best.X) / 2)
    room = squared_distances(X, run.done.X[-500:]).min(axis=1)
    return np.asarray(X[np.argmax(room * run.fresh(X))])


def _with_optimum(state: State, point: Points) -> State:
    return state._replace(
        optima=point.X if state.optima is None else np.vstack([state.optima[-49:], point.X])
    )


def _distance(point: Points, X: Floats) -> float:
    return float(abs(X - point.X).max(axis=1).min())
