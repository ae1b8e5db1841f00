"""The loop of `auto`: who may run, who gets the next evaluations, and why.

Each strategy's share of the budget follows its recent gain for each evaluation. The one that is furthest
behind its share proposes next, so a strategy that stops gaining loses its turn in the middle of its work.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.operators.sampling import latin_hypercube

from .explore.coordinates import Coordinates
from .explore.global_step import GlobalStep
from .explore.restart import Restart
from .explore.smoothing import Smoothing
from .explore.swap import Swap
from .explore.texture import Texture
from .incumbent import Incumbent, inside
from .local.quasi_newton import QuasiNewton
from .local.search import Leader, iteration_length
from .local.trust_region import TrustRegion
from .noise import NoisySearch
from .pareto.acquisition import ExpectedHypervolume
from .pareto.decomposition import Decomposition
from .pareto.evolution import ModelEvolution, Variation
from .pareto.front import Front, population
from .strategy import SOURCE, Context, Metrics, Standing, Strategy
from .surrogate import MOST_VARIABLES

#: Finite differences lead from about this many variables, if the budget pays for about this many iterations.
MANY_VARIABLES, MANY_ITERATIONS = 23, 15
#: Strategies that fit a model for each design give way to cheaper ones from about this many evaluations.
LONG_RUN = 1_000
#: The weight of the local search that does not suit the problem. It gets its turn when the other stalls.
SECOND = 0.11
#: In iterations: how much of the end of a run is kept for the local searches.
POLISH = 3.5
#: The weight that ripples add to the strategies for them, and what limits or structure leave of it.
RIPPLED, STRUCTURED = 2.4, 0.2


def _rising(ratio: float, steepness: int) -> float:
    """From 0 to 1, and a half at a ratio of 1."""
    return 1 - 1 / (1 + ratio**steepness)


def _modelling(run: Run) -> float:
    return 1 - _rising(run.spent / LONG_RUN, 6)


def _has_structure(run: Run) -> bool:
    """Whether the objective is the highest of several pieces, or a sum of squares."""
    first = run.done.id[:1]
    return bool((run.owners == 0).sum() > 1 or run.squares(run.done.X[:1], run.outputs(first)) is not None)


def _plenty(run: Run) -> float:
    """How well finite differences suit. They make no use of a formula's squares or kinks."""
    if run.n_var > MOST_VARIABLES:
        return 1.0
    if _has_structure(run):
        return 1 - _modelling(run)
    suits = _rising(run.n_var / MANY_VARIABLES, 24) * _rising(
        run.budget / iteration_length(run) / MANY_ITERATIONS, 8
    )
    # Many limits tend to hang on a few variables each, which Gaussian processes soon find.
    suits *= 1 - _rising((run.n_con - run.n_eq) / run.n_var * 3, 4) * (1 - _rising(run.n_var / 45, 12))
    return max(suits, 1 - _modelling(run))


def _for_trust_region(context: Context) -> float:
    run = context.run
    return (run.n_var <= MOST_VARIABLES) * (1 - _plenty(run) + SECOND * _modelling(run))


def _for_differences(context: Context) -> float:
    """Their exact slopes reach the narrow bands of equalities where models stall."""
    return max(_plenty(context.run), 0.5 if context.run.n_eq else SECOND)


def _exploring(context: Context) -> float:
    """The last evaluations are for polish."""
    return 0.1 + 0.9 * _rising(context.left / iteration_length(context.run) / POLISH, 4)


def _unstructured(context: Context) -> float:
    """Binding limits and a formula's structure serve the trust region, so it goes first where it leads."""
    run = context.run
    return STRUCTURED * (1 + _plenty(run)) if run.n_con or _has_structure(run) else 1.0


def _for_texture(context: Context) -> float:
    return 2 * _unstructured(context)


def _for_smoothing(context: Context) -> float:
    """Without ripples it still helps with many variables, since its wide samples teach the metric."""
    found = context.findings
    rippled = RIPPLED * found.get("ripples", 0) * (1 - 0.6 * found.get("additivity", 0))
    weight = 0.12 + 0.3 * _rising(context.run.n_var / 10, 4) + rippled
    weight *= 0.1 + 0.9 * _modelling(context.run)
    return weight * max(_unstructured(context) * (1 - _plenty(context.run)), STRUCTURED)


def _for_coordinates(context: Context) -> float:
    signs = max(context.findings.get("ripples", 0), context.findings.get("valleys", 0) / 2)
    return _exploring(context) * (0.45 + RIPPLED * signs * _unstructured(context))


def _for_restart(context: Context) -> float:
    """Finite differences make many short strides on their way, and a rival of theirs costs much."""
    return _exploring(context) * (1 - 0.3 * _plenty(context.run))


def _for_global_step(context: Context) -> float:
    return _modelling(context.run) * _exploring(context) * (1 - _rising(context.run.n_var / 6, 2))


def _for_hypervolume(context: Context) -> float:
    return (context.run.n_var <= MOST_VARIABLES) * (1 - _rising(2 * context.run.spent / LONG_RUN, 3))


def _for_evolution(context: Context) -> float:
    """While data is scarce, its gains are those that the surrogate would have made sooner."""
    return 1 - 0.6 * _for_hypervolume(context)


class Entry(NamedTuple):
    strategy: Strategy
    #: The gain an evaluation that it is credited with anyway.
    prior: float
    #: How far it suits the run, usually from 0 to 1.
    weight: Callable[[Context], float] = lambda context: 1.0
    #: After this many iterations' worth of evaluations without a gain, its promise counts half.
    patience: float = np.inf
    #: The others take each result at its word, so once noise matters only this kind runs.
    for_noise: bool = False
    #: Work in long batches is not worth beginning on a trickle, so it waits until it is worth this share of the best.
    threshold: float = 0.0


#: Ties go to the earlier one.
STRATEGIES = [
    Entry(Leader(TrustRegion()), 0.0, _for_trust_region),
    Entry(Leader(QuasiNewton()), 0.0, _for_differences, threshold=0.6),
    Entry(Texture(), 0.0, _for_texture),
    Entry(Smoothing(), 0.1, _for_smoothing),
    Entry(Coordinates(), 0.1, _for_coordinates, patience=3),
    Entry(GlobalStep(), 0.25, _for_global_step),
    Entry(Restart(), 0.2, _for_restart, threshold=0.6),
    Entry(Swap(), 0.15, _exploring),
    Entry(NoisySearch(), 1.0, for_noise=True),
]
#: The same for several objectives.
PARETO_STRATEGIES = [
    Entry(ExpectedHypervolume(), 0.1, _for_hypervolume),
    Entry(Decomposition(), 0.0),
    Entry(ModelEvolution(), 0.06, _for_evolution),
    Entry(Variation("extrapolation"), 0.04, _for_evolution),
    Entry(Variation("crossover"), 0.03, _for_evolution),
    Entry(Variation("reset"), 0.03, _for_evolution),
    Entry(Variation("gaussian"), 0.03, _for_evolution),
    Entry(Variation("centroid"), 0.03, _for_evolution),
    Entry(NoisySearch(), 1.0, for_noise=True),
    # It believes only what stands out of the noise.
    Entry(Decomposition(), 0.0, lambda context: 2.0, for_noise=True),
    Entry(Variation("crossover"), 0.03, for_noise=True),
]

#: How many of its own evaluations a strategy's gains are remembered for: a few, and more with more variables.
MEMORY, MEMORY_PER_VARIABLE = 5, 1.0
#: Shares follow this power of the rates of gain, so that a clear leader runs nearly alone.
GREED = 3.0


class State(NamedTuple):
    standing: Standing
    strategies: tuple[Strategy, ...]
    #: For each strategy: its recent gain an evaluation, and the evaluations that it is behind its share.
    rates: Floats
    owed: Floats
    #: Its evaluations since its last gain.
    fruitless: Floats
    metrics: Metrics
    findings: dict[str, float]


@dataclass(frozen=True)
class Portfolio(Algorithm[State]):
    """The default search. It needs no settings, and takes any number of objectives."""

    def initial(self, run: Run, rng: Generator) -> Floats:
        """The centre of the box, unless there are designs to go on from."""
        if run.n_obj > 1:  # a design near it, where symmetry hides no effect, and a small Latin hypercube
            size = min(run.n_var // 2 + 2, 24 + run.n_var // 60, 100, run.budget // 3) - len(run.done)
            X = np.vstack([rng.uniform(0.45, 0.55, run.n_var), latin_hypercube(size - 1, run.n_var, rng)])
            return X[: max(size, 0)]
        return np.full((int(not inside(run.done.X).any()), run.n_var), 0.5)

    def points_to_start(self, run: Run) -> int:
        return 1 if run.n_obj == 1 else 3

    def start(self, run: Run, rng: Generator) -> State:
        strategies = tuple(entry.strategy for entry in _table(run))
        standing = Incumbent.of(run) if run.n_obj == 1 else Front.of(run)
        zeros = np.zeros(len(strategies))
        return State(standing, strategies, zeros, zeros, zeros, {}, {})

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        standing, gains = state.standing.after(told, run)
        strategies, rates, sources = list(state.strategies), state.rates.copy(), told.tag(SOURCE)
        fruitless = state.fruitless.copy()
        for source in np.unique(sources[sources < len(strategies)]).astype(int).tolist():
            own = sources == source
            strategies[source] = strategies[source].update(
                told[own], Context(run, standing, source, {}, state.findings)
            )
            rates[source] += gains[own].mean() * (1 - _fade(int(own.sum()), run))
            fruitless[source] *= 1 - min(gains[own].max(), 1)
        return state._replace(
            standing=standing, strategies=tuple(strategies), rates=rates, fruitless=fruitless
        )

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        state = state._replace(
            metrics=dict(state.metrics), findings=state.findings | {"modelling": _modelling(run)}
        )
        sources = np.arange(len(state.strategies))
        contexts = [
            Context(run, state.standing, source, state.metrics, state.findings) for source in sources.tolist()
        ]
        passed = np.zeros(len(sources), bool)
        thresholds = np.array([entry.threshold for entry in _table(run)])
        while (worth := _worth(state, contexts) * ~passed).any():
            shares = (worth * (worth >= thresholds * worth.max()) / worth.max()) ** GREED
            shares /= shares.sum()
            source = int(np.where(shares > 0, state.owed + shares, -np.inf).argmax())
            proposal = state.strategies[source].propose(n, contexts[source], rng)
            strategies = (*state.strategies[:source], proposal.state, *state.strategies[source + 1 :])
            state, passed[source] = state._replace(strategies=strategies), True
            if size := len(proposal.X):
                paid = size * (sources == source)
                state = state._replace(
                    rates=state.rates * _fade(paid, run),
                    owed=state.owed + size * shares - paid,
                    fruitless=state.fruitless + paid,
                )
                return Proposal(proposal.X, state, **proposal.tags, **{SOURCE: source})
        return Proposal(rng.random(run.n_var), state)

    def revise(self, state: State, run: Run, rng: Generator) -> State:
        strategies = tuple(own.reopened() if isinstance(own, Leader) else own for own in state.strategies)
        return state._replace(standing=self.start(run, rng).standing, strategies=strategies)

    def final_population(self, state: State, run: Run) -> Points | None:
        return None if run.n_obj == 1 else population(state.standing.elites(run), run)


def _table(run: Run) -> list[Entry]:
    return STRATEGIES if run.n_obj == 1 else PARETO_STRATEGIES


def _worth(state: State, contexts: list[Context]) -> Floats:
    worth = np.zeros(len(contexts))
    is_noisy = contexts[0].run.noisy and any(
        own.applies(contexts[0]) for own in state.strategies if isinstance(own, NoisySearch)
    )
    for context, strategy, entry in zip(contexts, state.strategies, _table(contexts[0].run), strict=True):
        if entry.for_noise == is_noisy and strategy.applies(context):
            waited = state.fruitless[context.source] / entry.patience / iteration_length(context.run)
            gain = entry.prior + max(state.rates[context.source], strategy.promise(context) * 0.5**waited)
            worth[context.source] = gain * entry.weight(context)
    return worth


def _fade(evaluations: int | Ints, run: Run) -> Floats:
    return np.asarray(np.exp(-evaluations / (MEMORY + MEMORY_PER_VARIABLE * run.n_var)))
