"""A reconstruction of SA-TSDE: Liu, Liu, Jin, Li and Zheng, IEEE TETCI 7(3), 2023,
doi:10.1109/TETCI.2023.3240221.

Only the abstract was available: a stage of screened hybrid DE with a model-driven repair, and a stage of
local solves in clusters of feasible points. The strategies, the repair, the clustering and every number are
our own, so its results are not those of the original method. Once the population has converged, the rest of
the budget goes on space-filling points, until one of them joins it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.models.distances import distances, nearest
from parsimo.operators.differential import binomial, displaced, mirror_or_clip, partners, rand_1
from parsimo.operators.feasibility import feasibility_order
from parsimo.operators.sampling import latin_hypercube

from .phases import SAME, Batch, local_solve
from .settings import check_counts, check_interval, check_number, check_optional_counts
from .surrogate_de import FEWEST_PARENTS, SurrogateDE, as_evaluated, fit

SCREEN, REPAIR, REFINE = PHASES = range(3)
#: A population no wider than this gives trials that are all but repeats.
_CONVERGED = 100 * SAME


class State(NamedTuple):
    phase: int = SCREEN  # the next one
    archived: int = 0  # the size of the archive when this iteration began


@dataclass(frozen=True)
class SATSDE(SurrogateDE[State]):
    """A reconstruction. Takes turns at screened DE, repairs, and local solves among feasible points.

    `scale` and `crossover` are the ranges drawn from for each trial. Links longer than `link_cut` times their
    mean part the clusters. `training` defaults to max(5 D, 100).
    """

    population: int = 50
    trials: int = 5
    scale: tuple[float, float] = (0.4, 0.9)
    crossover: tuple[float, float] = (0.5, 1.0)
    repairs: int = 2
    clusters: int = 3
    link_cut: float = 2.0
    training: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, population=FEWEST_PARENTS, trials=1, repairs=0, clusters=0)
        check_optional_counts(self, training=2)
        check_interval(self, "scale", 0.01, 2)
        check_interval(self, "crossover", 0, 1)
        check_number("link_cut", self.link_cut)

    def start(self, run: Run, rng: Generator) -> State:
        return State()

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        archive, batch = run.done, Batch(run)
        order = feasibility_order(archive.F[:, 0], archive.G)
        size = self.training or max(5 * run.n_var, 100)
        phase, archived = state
        has_converged = np.ptp(archive.X[order[: self.population]], axis=0).max() < _CONVERGED
        for _ in () if has_converged else PHASES:
            if phase == SCREEN:
                archived = len(archive)
                self._screen(order, size, batch, run, rng)
            elif phase == REPAIR:
                self._repair(archive[archived:], archive[order[:1]], size, batch, run)
            else:
                chosen = (np.arange(len(order)) < self.population) | (order >= archived)
                self._refine(archive.X[order[chosen & archive.feasible[order]]], size, batch, run)
            phase = (phase + 1) % len(PHASES)
            if len(batch.X):
                break
        else:
            # Only repeats are left near the population, and ruling them out costs more with each point.
            return Proposal(latin_hypercube(self.population, run.n_var, rng), State(phase, archived))
        return batch.proposal(State(phase, archived))

    def _screen(self, order: Ints, size: int, batch: Batch, run: Run, rng: Generator) -> None:
        # 2. Stage one: the archive's best points are the population and the training set.
        X, model = run.done.X[order[: self.population]], fit(run.done, order[: max(size, self.population)])
        # 3. Three strategies. 4. Each gives its best trial.
        for mutants in self._strategies(X, rng):
            trials = as_evaluated(mirror_or_clip(mutants, rng), run)
            batch.add_best(trials, model.predict(trials))

    def _strategies(self, X: Floats, rng: Generator) -> list[Floats]:
        """DE/rand/1/bin, DE/current-to-best/1/bin and DE/current-to-rand/1. X is best first."""
        member = np.arange(len(X)).repeat(self.trials)
        parents, column = X[member], (len(member), 1)
        scales, rates = rng.uniform(*self.scale, (3, *column)), rng.uniform(*self.crossover, (2, *column))
        plus, minus = partners(member, len(X), 2, rng)
        to_best = displaced(parents + scales[1] * (X[0] - parents), X, plus, minus, scales[1])
        towards, plus, minus = partners(member, len(X), 3, rng)
        return [
            binomial(parents, rand_1(X, member, scales[0], rng), rates[0], rng),
            binomial(parents, to_best, rates[1], rng),
            displaced(displaced(parents, X, towards, member, rng.random(column)), X, plus, minus, scales[2]),
        ]

    def _repair(self, screened: Points, best: Points, size: int, batch: Batch, run: Run) -> None:
        # 5. Move the infeasible points that promise a better f onto the predicted feasible set.
        to_beat = best.F[0, 0] if best.feasible[0] else np.inf
        promising = screened[~screened.feasible & (screened.F[:, 0] < to_beat)]
        for x in promising.X[promising.violation.argsort()[: self.repairs]]:
            batch.add(local_solve(x, size, run).repair(x))

    def _refine(self, pool: Floats, size: int, batch: Batch, run: Run) -> None:
        if not len(pool):
            return
        # 6. Stage two: cluster the feasible points. 7. Solve a local model in each of the best clusters.
        leaders = nearest_better_clusters(pool, self.link_cut)
        for leader in np.unique(leaders)[: self.clusters]:
            x = pool[leader]
            around = run.done.X[nearest(x[None], run.done.X, run.n_var + 2)[0]]
            batch.add(local_solve(x, size, run, np.vstack([pool[leaders == leader], around])).minimum(x))


def nearest_better_clusters(X: Floats, cut: float) -> Ints:
    """For rows that are best first, the row of each one's leader.

    Each point links to its nearest better one, unless that link is over `cut` times the mean length.
    """
    rows = np.arange(len(X))
    if len(X) == 1:
        return rows
    gaps = np.where(rows < rows[:, None], distances(X, X), np.inf)
    lengths = gaps.min(axis=1)
    links = np.where(lengths > cut * lengths[1:].mean(), rows, gaps.argmin(axis=1))
    while (links != links[links]).any():
        links = links[links]
    return links
