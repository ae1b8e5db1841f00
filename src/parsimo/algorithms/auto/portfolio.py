"""The loop of `auto`: who may run, who gets the next evaluations, and why.

Each strategy's share of the budget follows its recent gain for each evaluation. The one that is furthest
behind its share proposes next, so a strategy that stops gaining loses its turn in the middle of its work.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points

from .incumbent import Incumbent, inside
from .local.search import Leader
from .local.trust_region import TrustRegion
from .strategy import SOURCE, Context, Standing, Strategy

#: Each strategy, with the gain an evaluation that it is credited with anyway. Ties go to the earlier one.
STRATEGIES: list[tuple[Strategy, float]] = [(Leader(TrustRegion()), 0.01)]

#: How many of its own evaluations a strategy's gains are remembered for: a few, and more with more variables.
MEMORY, MEMORY_PER_VARIABLE = 5, 1.0
#: Shares follow this power of the rates of gain, so that a clear leader runs nearly alone.
GREED = 2.0


class State(NamedTuple):
    standing: Standing
    strategies: tuple[Strategy, ...]
    #: For each strategy: its recent gain an evaluation, and the evaluations that it is behind its share.
    rates: Floats
    owed: Floats


@dataclass(frozen=True)
class Portfolio(Algorithm[State]):
    """The default search. It needs no settings, and takes any number of objectives."""

    def initial(self, run: Run, rng: Generator) -> Floats:
        """The centre of the box, unless there are designs to go on from."""
        return np.full((int(not inside(run.done.X).any()), run.n_var), 0.5)

    def start(self, run: Run, rng: Generator) -> State:
        strategies = tuple(strategy for strategy, _ in STRATEGIES)
        return State(Incumbent.of(run), strategies, np.zeros(len(strategies)), np.zeros(len(strategies)))

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        standing, gains = state.standing.after(told, run)
        strategies, rates, sources = list(state.strategies), state.rates.copy(), told.tag(SOURCE)
        for source in np.unique(sources[sources < len(strategies)]).astype(int).tolist():
            own = sources == source
            strategies[source] = strategies[source].update(told[own], Context(run, standing, source))
            rates[source] += gains[own].mean() * (1 - _fade(int(own.sum()), run))
        return State(standing, tuple(strategies), rates, state.owed)

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        contexts = [Context(run, state.standing, source) for source in range(len(state.strategies))]
        shares = _shares(state, contexts)
        strategies = list(state.strategies)
        for source in _by_turn(state.owed, shares).tolist():
            proposal = strategies[source].propose(n, contexts[source], rng)
            strategies[source] = proposal.state
            if size := len(proposal.X):
                paid = size * (np.arange(len(shares)) == source)
                owed = state.owed + size * shares - paid
                state = State(state.standing, tuple(strategies), state.rates * _fade(paid, run), owed)
                return Proposal(proposal.X, state, **proposal.tags, **{SOURCE: source})
            shares[source] = 0
            shares /= shares.sum() or 1
        return Proposal(rng.random(run.n_var), state._replace(strategies=tuple(strategies)))


def _shares(state: State, contexts: list[Context]) -> Floats:
    worth = np.array(
        [
            prior + rate + strategy.promise(context) if strategy.applies(context) else 0.0
            for strategy, (_, prior), rate, context in zip(
                state.strategies, STRATEGIES, state.rates, contexts, strict=True
            )
        ]
    )
    return np.asarray(worth**GREED / ((worth**GREED).sum() or 1))


def _by_turn(owed: Floats, shares: Floats) -> Ints:
    """The strategies that apply, with the one furthest behind its share first."""
    order = np.argsort(-(owed + shares), kind="stable")
    return order[shares[order] > 0]


def _fade(evaluations: int | Ints, run: Run) -> Floats:
    return np.asarray(np.exp(-evaluations / (MEMORY + MEMORY_PER_VARIABLE * run.n_var)))
