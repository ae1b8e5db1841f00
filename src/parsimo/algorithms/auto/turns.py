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
from .state import FROM_AFAR, Move, State, Task, Turn, distance, uses_processes
from .swap import Swap
from .sweep import Prices, Sweep
from .trust_region import TrustRegion

#: The success that each move is credited with anyway. It shares out the budget when none has any.
FAITH = np.array([0.002, 0.002, 0.004, 0.06, 0.004, 0.03, 0.04])
#: A new best design is a success for another move only this far from the old: refining is the leader's job.
ELSEWHERE = 3e-4
#: After a line has shown no kink, or no bumps, the evaluations must grow by this factor before another is tried.
KINK_RETEST, BUMPS_RETEST = 1.25, 2
#: In laps: how long success is remembered, and how long a leader runs alone at most.
CREDIT_LAPS, LEADER_LAPS = 40, 40
#: The share of restarts that leap to the bottom of the bowl that a wide stencil sees, and its width.
LEAPS, LEAP_WIDTH = 0.7, 0.35


def next_turn(state: State, run: Run, rng: Generator) -> State:
    state = _credited(state, run)
    move = state.credit.next_source(available(state, run))
    if move != Move.REFINE and isinstance(state.leader, Descent):
        # What the others evaluate is no part of its next stencil.
        state = state._replace(leader=state.leader._replace(batch=NO_BATCH))
    if move in FROM_AFAR:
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
        # The choices are decided before any design is polished.
        return np.array([move == Move.SWAP for move in Move])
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
