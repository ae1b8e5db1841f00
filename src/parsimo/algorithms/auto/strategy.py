"""The contract between the portfolio and its strategies, which know nothing of each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points

from .fitting import Tuning
from .surrogate import Surrogate

Metrics = dict[tuple[int, int], Floats]

#: The tag that holds a design's strategy, as its place in the portfolio.
SOURCE = "strategy"


class Standing(Protocol):
    """The best that has been found so far, as a named tuple."""

    def elites(self, run: Run) -> Points:
        """The best design, or with several objectives the best designs along the front."""

    def after(self, told: Points, run: Run) -> tuple[Self, Floats]:
        """The standing with these results, and what each gained: 0 for nothing, about 1 for a full step."""


@dataclass(frozen=True)
class Context:
    """What one strategy may know."""

    run: Run
    standing: Standing
    source: int
    #: What the surrogates have learnt of the objective's valleys. Each fit through `surrogate` adds to it.
    metrics: Metrics
    #: What strategies have found out about the problem, each from 0 to 1. `propose` may add to it. The
    #: portfolio adds `modelling`: how far a model for each design still pays for its time.
    findings: dict[str, float]

    @cached_property
    def elites(self) -> Points:
        return self.standing.elites(self.run)

    def own(self, points: Points) -> Points:
        """Those that this strategy proposed, as in `own(run.pending)`."""
        return points[points.tag(SOURCE) == self.source]

    @cached_property
    def awaited(self) -> int:
        """How many of its results are still due. One that many later designs have overtaken may never come."""
        if not len(pending := self.run.pending):
            return 0
        newest = max(pending.id.max(), self.run.done.id[-len(pending) :].max())
        return int(np.count_nonzero(newest - self.own(pending).id <= 4 * len(pending) + 4))

    @property
    def left(self) -> int:
        return self.run.budget - self.run.spent

    def surrogate(
        self, ids: Ints, origin: Floats, tuning: Tuning | None, steps: int = 1, local: bool = False
    ) -> Surrogate:
        """A surrogate near the best design. A metric takes long to learn, so the strategies there share it."""
        if tuning is not None:
            kernels = {
                key: kernel._replace(metric=self.metrics.get(key, kernel.metric))
                for key, kernel in tuning.kernels.items()
            }
            tuning = tuning._replace(kernels=kernels)
        surrogate = Surrogate(self.run, ids, origin, tuning, steps, local)
        self.metrics.update(
            {key: k.metric for key, k in surrogate.tuning.kernels.items() if k.metric.ndim == 2}
        )
        return surrogate

    def design(self, id: int) -> Floats:
        return np.asarray(self.run.take(np.array([id])).X[0])

    def nothing(self, state: object) -> Proposal:
        """The proposal that passes the turn on."""
        return Proposal(np.empty((0, self.run.n_var)), state)


class Strategy(Protocol):
    """A named tuple that is its own state, with defaults for a fresh one.

    It may lose its turn after any proposal, and later goes on where it was.
    """

    def applies(self, context: Context) -> bool:
        """Whether it has anything to do."""

    def promise(self, context: Context) -> float:
        """From 0 to 1, the gain an evaluation that its own evidence foretells, for work that pays late."""

    def propose(self, n: int, context: Context, rng: Generator) -> Proposal:
        """Designs for `n` idle workers, with itself as it then stands for the proposal's `state`.

        It may bring fewer, or more where the work cannot be split. With none it passes the turn on, as it
        should while it awaits results.
        """

    def update(self, told: Points, context: Context) -> Self:
        """Take in its own successes. Its failures are in `context.own(run.failed)`."""
