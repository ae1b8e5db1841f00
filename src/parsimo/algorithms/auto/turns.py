"""Whose turn it is. The leader runs alone until it slows; then each move gets a share by its recent success."""

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Bools

from .descent import NO_BATCH, Descent
from .evidence import Batch, lap_length
from .partial import Partial
from .state import Local, Move, State, Turn, distance, uses_processes
from .sweep import Prices, Sweep
from .trust_region import FIRST_RADIUS, TrustRegion

#: The success that each move is credited with anyway. It shares out the budget when none has any.
FAITH = np.array([0.002, 0.004, 0.04, 0.002])
#: A new best design is a success for another move only this far from the old: refining is the leader's job.
ELSEWHERE = 3e-4
#: In laps: how long success is remembered, how long a leader runs alone at most, and how long a rival runs.
CREDIT_LAPS, LEADER_LAPS, RIVAL_LAPS = 40, 40, 25
#: A rival is given up when it trails by this many times its last lap's gain.
HOPELESS = 10
#: The share of restarts that leap to the bottom of the bowl that a wide stencil sees, and its width.
LEAPS, LEAP_WIDTH = 0.7, 0.35


def after_lap(state: State, local: Local, run: Run, rng: Generator) -> State:
    if isinstance(local, Descent) and local.curvature is not None:
        if state.overview is None and not local.wide and not local.fine:
            state = state._replace(overview=local.curvature)
        state = state._replace(fine=local.fine or state.fine)
        if state.turn.move == Move.REFINE and local.curvature.earlier is None and not state.fine:
            state = state._replace(sparse=local.curvature.is_sparse())
            if uses_processes(run, state.sparse):
                local = TrustRegion(state.best, 0, FIRST_RADIUS)

    best, turn = state.best, state.turn
    if turn.move == Move.REFINE:
        return next_turn(state._replace(leader=local, laps=state.laps + 1), run, rng)
    if best.id[0] != turn.best.id[0] and distance(local.centre, best.X) < distance(
        state.leader.centre, best.X
    ):
        return next_turn(state._replace(leader=local, laps=0), run, rng)
    value = float(local.centre.F[0, 0]) if local.centre.feasible[0] else np.inf
    if _is_lost(state, local, value, run):
        return next_turn(state.with_optimum(local.centre), run, rng)
    return state._replace(turn=turn._replace(value=min(value, turn.value)))


def _is_lost(state: State, rival: Local, value: float, run: Run) -> bool:
    """Whether a local search that has not beaten the best design is unlikely to."""
    turn, modelled = state.turn, isinstance(rival, TrustRegion)
    hopeless = value < np.inf and value - float(state.best.F[0, 0]) > HOPELESS * (turn.value - value)
    late = run.spent - turn.began > RIVAL_LAPS * lap_length(run)
    return rival.finished or (modelled and rival.slow) or hopeless or late or has_returned(state, rival)


def has_returned(state: State, rival: Local) -> bool:
    """Whether a restart has come back to where an earlier search ended. Models see that from further away."""
    near = 0.03 if isinstance(rival, TrustRegion) else 1e-4
    return state.turn.move == Move.RESTART and distance(rival.centre, state.optima) < near


def next_turn(state: State, run: Run, rng: Generator) -> State:
    state = _credited(state, run)
    move = state.credit.next_source(available(state, run))
    if move != Move.REFINE and isinstance(state.leader, Descent):
        # What the others evaluate is no part of its next stencil.
        state = state._replace(leader=state.leader._replace(batch=NO_BATCH))
    if move == Move.RESTART:
        state = state.with_optimum(state.best)
    state = state._replace(turn=Turn(move, state.leader, run.spent, state.best))
    return state.doing(_task(state, run, rng))


def _credited(state: State, run: Run) -> State:
    """Close the turn: credit its move, and put a new leader on a best design that it found."""
    turn, leader = state.turn, state.leader
    moved = distance(state.best, turn.best.X)
    if turn.move == Move.REFINE:
        success = not leader.finished and (moved > 0 or not leader.slow)
    else:
        success = moved > ELSEWHERE
        if success and state.laps:
            state = state._replace(leader=state.local_search(state.best, run), laps=0)
    if turn.move == Move.SWEEP:
        state = state._replace(swept_in_vain=not success)
    spent = max(run.spent - turn.began, 1)
    credit = state.credit.charged(turn.move, spent, CREDIT_LAPS * lap_length(run))
    return state._replace(
        credit=credit.rewarded(spent * (success + FAITH) * (np.arange(len(Move)) == turn.move))
    )


def available(state: State, run: Run) -> Bools:
    """For each `Move`, whether it may have a turn. A sweep is cheap, so it comes in first."""
    leader = state.leader
    stalled = leader.finished or state.laps > LEADER_LAPS or (leader.slow and isinstance(leader, TrustRegion))
    sweep = stalled or (leader.slow and not state.swept_in_vain)
    return np.array([True, sweep, stalled, stalled and Partial.takes(run)])


def _task(state: State, run: Run, rng: Generator) -> Local | Sweep | Batch | Partial:
    best, leader, modelled = state.best, state.leader, uses_processes(run, state.sparse)
    match state.turn.move:
        case Move.REFINE if not leader.finished and (modelled or isinstance(leader, Descent)):
            return leader
        case Move.REFINE if leader.finished and not modelled:
            # Noise or a kink may have stopped the last search, where another width would not be stopped.
            return Descent(best, float(10 ** rng.uniform(-4, -1)))
        case Move.REFINE:
            return state.local_search(best, run)
        case Move.SWEEP:
            close = distance(leader.centre, best.X) < 0.01
            if close and isinstance(leader, Descent) and leader.curvature and leader.shares is not None:
                prices = Prices(leader.shares[1:], leader.curvature.flexibility(leader.shares))
                return Sweep(leader.centre, leader.centre, Batch.of(0, run), prices)
            return Sweep(best, best, Batch.of(0, run))
        case Move.RESTART if modelled or rng.random() > LEAPS:
            return Batch.of(0, run)
        case Move.RESTART:
            return Descent(best, LEAP_WIDTH, state.fine, state.overview, leap=True)
    return state.partial._replace(best_id=int(best.id[0]))
