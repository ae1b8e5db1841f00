"""What follows when a task pauses: it goes on, hands over to a local search, takes the lead or is given up."""

from numpy.random import Generator

from parsimo.core.algorithm import Run

from .bundle import Bundle
from .cloud import Cloud
from .descent import Descent
from .evidence import lap_length
from .partial import Partial
from .state import FROM_AFAR, Local, Move, Scout, State, distance, uses_processes
from .swap import Swap
from .trust_region import FIRST_RADIUS, TrustRegion
from .turns import next_turn

#: A rival is given up after this many laps, or when it trails by that many times its last lap's gain.
RIVAL_LAPS, HOPELESS = 25, 10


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
    nearer = distance(local.centre, best.X) < distance(state.leader.centre, best.X)
    if nearer and best.id[0] != turn.best.id[0]:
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
    lag = value - float(state.best.F[0, 0])
    hopeless = state.best.feasible[0] and lag > HOPELESS * abs(turn.value - value)
    late = run.spent - turn.began > RIVAL_LAPS * lap_length(run)
    return rival.finished or (modelled and rival.slow) or hopeless or late or has_returned(state, rival)


def has_returned(state: State, rival: Local) -> bool:
    """Whether a rival from afar has come back to where an earlier search ended. Models see that from further away."""
    near = 0.05 if isinstance(rival, TrustRegion) else 1e-4
    return state.turn.move in FROM_AFAR and distance(rival.centre, state.optima) < near
