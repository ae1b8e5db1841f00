"""Whose turn it is. The leader runs alone until it slows; then each move gets a share by its recent success."""

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Bools

from .bundle import Bundle
from .cloud import WIDEST, Cloud
from .descent import NO_BATCH, Descent
from .evidence import Batch, lap_length
from .partial import Partial
from .restart import Restart
from .state import Local, Move, Scout, State, Task, Turn, distance, uses_processes
from .swap import Swap
from .sweep import Prices, Sweep
from .trust_region import FIRST_RADIUS, TrustRegion

#: The success that each move is credited with anyway. It shares out the budget when none has any.
FAITH = np.array([0.002, 0.002, 0.004, 0.06, 0.004, 0.03, 0.04])
#: A new best design is a success for another move only this far from the old: refining is the leader's job.
ELSEWHERE = 3e-4
#: After a line has shown no kink, or no bumps, the evaluations must grow by this factor before another is tried.
KINK_RETEST, BUMPS_RETEST = 1.25, 2
#: In laps: how long success is remembered, how long a leader runs alone at most, and how long a rival runs.
CREDIT_LAPS, LEADER_LAPS, RIVAL_LAPS = 40, 40, 25
#: A rival is given up when it trails by this many times its last lap's gain.
HOPELESS = 10
#: The share of restarts that leap to the bottom of the bowl that a wide stencil sees, and its width.
LEAPS, LEAP_WIDTH = 0.7, 0.35


def after_lap(state: State, local: Local, run: Run, rng: Generator) -> State:
    if isinstance(local, Descent) and local.leap:
        return state.doing(state.local_search(local.centre, run))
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
    if isinstance(local, Bundle):  # its test is over, and it leads if there is a kink
        state = state if local.finished else state._replace(leader=local, laps=0)
        return next_turn(state, run, rng)
    if best.id[0] != turn.best.id[0] and distance(local.centre, best.X) < distance(
        state.leader.centre, best.X
    ):
        local = local._replace(held=None) if isinstance(local, TrustRegion) else local
        return next_turn(state._replace(leader=local, laps=0), run, rng)
    value = float(local.centre.F[0, 0])
    if _is_lost(state, local, value, run):
        return next_turn(state.with_optimum(local.centre), run, rng)
    return state._replace(turn=turn._replace(value=value))


def after_scouting(state: State, scout: Scout, run: Run, rng: Generator) -> State:
    if isinstance(scout, Partial):
        state = state._replace(partial=scout)
    if isinstance(scout, Swap):
        state = state._replace(swaps=scout.earlier, all_swapped=state.best.X if scout.axis < 0 else None)
    if isinstance(scout, Cloud):
        state = state._replace(clouds=state.clouds + 1) if scout.rough else state._replace(no_bumps=run.spent)
    if scout.found is None:
        return next_turn(state, run, rng)
    return state.doing(state.local_search(scout.found, run))


def _is_lost(state: State, rival: Local, value: float, run: Run) -> bool:
    """Whether a local search that has not beaten the best design is unlikely to."""
    turn, modelled = state.turn, isinstance(rival, TrustRegion)
    hopeless = state.best.feasible[0] and value - float(state.best.F[0, 0]) > HOPELESS * abs(
        turn.value - value
    )
    late = run.spent - turn.began > RIVAL_LAPS * lap_length(run)
    return rival.finished or (modelled and rival.slow) or hopeless or late or has_returned(state, rival)


def has_returned(state: State, rival: Local) -> bool:
    """Whether a rival from afar has come back to where an earlier search ended. Models see that from further away."""
    near = 0.05 if isinstance(rival, TrustRegion) else 1e-4
    return state.turn.move >= Move.PARTIAL and distance(rival.centre, state.optima) < near


def next_turn(state: State, run: Run, rng: Generator) -> State:
    state = _credited(state, run)
    move = state.credit.next_source(available(state, run))
    if move != Move.REFINE and isinstance(state.leader, Descent):
        # What the others evaluate is no part of its next stencil.
        state = state._replace(leader=state.leader._replace(batch=NO_BATCH))
    if move >= Move.PARTIAL:
        state = state.with_optimum(state.best)
    if move == Move.BUNDLE:
        state = state._replace(no_kink=run.spent)
    state = state._replace(turn=Turn(move, state.leader, run.spent, state.best))
    return state.doing(_task(state, run, rng))


def _credited(state: State, run: Run) -> State:
    """Close the turn: credit its move, and put a new leader on a best design that it found."""
    turn, leader = state.turn, state.leader
    moved = distance(state.best, turn.best.X)
    if turn.move == Move.REFINE:
        success = not leader.finished and (moved > ELSEWHERE / 10 or not leader.slow)
    else:
        success = moved > ELSEWHERE
        if success and state.laps and turn.move != Move.BUNDLE:
            state = state._replace(leader=state.local_search(state.best, run), laps=0)
    if turn.move == Move.SWEEP:
        state = state._replace(swept_in_vain=not success)
    spent = max(run.spent - turn.began, 1)
    credit = state.credit.charged(turn.move, spent, CREDIT_LAPS * lap_length(run))
    return state._replace(
        credit=credit.rewarded(spent * (success + FAITH) * (np.arange(len(Move)) == turn.move))
    )


def available(state: State, run: Run) -> Bools:
    """For each `Move`, whether it may have a turn."""
    leader = state.leader
    settling = leader.struggles or leader.slow or (isinstance(leader, Descent) and leader.fine > 0)
    if settling and state.all_swapped is None and max(len(state.swaps) - 1, 0) < Swap.first(run):
        return np.array(
            [move == Move.SWAP for move in Move]
        )  # the choices are decided before any is polished
    stalled = leader.finished or (state.laps > LEADER_LAPS if isinstance(leader, Descent) else leader.slow)
    sweep = stalled or (leader.slow and not state.swept_in_vain)
    suspect = not isinstance(leader, Bundle) and (leader.slow or (leader.struggles and state.laps > 3))
    bundle = suspect and run.spent > KINK_RETEST * state.no_kink and Bundle.takes(run)
    # A leap, where there are stencils, finds the bottom of a rippled bowl for less than a cloud.
    leapt = uses_processes(run, state.sparse) or state.credit.cost[Move.RESTART] > 0
    cloud = stalled and leapt and run.spent > BUMPS_RETEST * state.no_bumps and Cloud.takes(run)
    refine = not leader.finished or distance(leader.centre, state.best.X) > ELSEWHERE / 30
    swap = stalled and len(Swap.axes(uses_processes(run, state.sparse), run)) > 0
    swap &= state.all_swapped is None or distance(state.best, state.all_swapped) > ELSEWHERE
    return np.array([refine, bundle, sweep, swap, stalled and leapt and Partial.takes(run), cloud, stalled])


def _task(state: State, run: Run, rng: Generator) -> Task:
    best, leader, modelled = state.best, state.leader, uses_processes(run, state.sparse)
    match state.turn.move:
        case Move.REFINE if not leader.finished and (modelled or not isinstance(leader, TrustRegion)):
            return leader
        case Move.REFINE:
            return state.local_search(best, run)
        case Move.BUNDLE:
            return Bundle.at(best, state.fine, run)
        case Move.SWAP:
            return Swap(best, state.swaps, modelled, Batch.of(0, run))
        case Move.CLOUD:  # every other one is narrower, for finer bumps
            return Cloud.around(best, WIDEST * (0.05 ** rng.random() if state.clouds % 2 else 1), run)
        case Move.SWEEP:
            close = distance(leader.centre, best.X) < 0.01
            if close and isinstance(leader, Descent) and leader.curvature and leader.shares is not None:
                prices = Prices(leader.shares[1:], leader.curvature.flexibility(leader.shares))
                return Sweep(leader.centre, leader.centre, Batch.of(0, run), prices)
            return Sweep(best, best, Batch.of(0, run))
        case Move.RESTART if modelled or rng.random() > LEAPS:
            return Restart(best, modelled, Batch.of(0, run))
        case Move.RESTART:
            return Descent(best, LEAP_WIDTH, state.fine, state.overview, leap=True)
    return state.partial._replace(best_id=int(best.id[0]), steps=0, found=None)
