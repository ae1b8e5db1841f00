"""A reconstruction of MPMLS: Li and Zhang, IEEE Trans. Evol. Comput. 25(4), 2021,
doi:10.1109/TEVC.2021.3066606.

Only the outline was available: subproblems that differ in their penalty, each with a region and a local model
of its own, solved by DE. The weights, the regions and every number are our own, so its results are not those
of the original method.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import total_violation
from parsimo.operators.differential import binomial, displaced, mirror_or_clip, partners
from parsimo.solvers.model_solve import bounding_box

from .phases import Batch
from .settings import check_counts, check_interval, check_number, check_optional_counts
from .surrogate_de import FEWEST_PARENTS, SurrogateDE, as_evaluated, fit

#: Beyond this exchange rate, the penalties could overflow.
STEEPEST_RATE = 1e200


class State(NamedTuple):
    exchange_rate: float = 1.0  # units of f for one unit of violation


@dataclass(frozen=True)
class MPMLS(SurrogateDE[State]):
    """A reconstruction. Each subproblem pays for the best point that DE finds on its penalized model.

    The penalties span the powers of ten in `penalty_exponents`; the weakest rises by `penalty_growth` powers
    over the run. `training` defaults to max(5 D, 50).
    """

    subproblems: int = 20
    population: int = 100
    generations: int = 3
    scale: float = 0.5
    crossover: float = 0.9
    penalty_exponents: tuple[float, float] = (-1.0, 4.0)
    penalty_growth: float = 2.0
    training: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, subproblems=1, population=FEWEST_PARENTS, generations=1)
        check_optional_counts(self, training=FEWEST_PARENTS)
        check_number("scale", self.scale, 0.01, 2)
        check_number("crossover", self.crossover, 0, 1)
        check_interval(self, "penalty_exponents", -20, 20)
        check_number("penalty_growth", self.penalty_growth, 0, 20)

    def start(self, run: Run, rng: Generator) -> State:
        return State()

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        archive, batch = run.done, Batch(run)
        f, violation = archive.F[:, 0], archive.violation
        size = self.training or max(5 * run.n_var, 50)
        # 2. Make the penalties independent of the units of f.
        spread, worst = np.ptp(f[-size:]), violation[-size:].max()
        if spread and worst > spread / STEEPEST_RATE:
            state = State(float(spread / worst))
        # 3. One penalty for each subproblem.
        weakest, strongest = self.penalty_exponents
        weakest += self.penalty_growth * run.spent / run.budget
        penalties = state.exchange_rate * np.logspace(weakest, strongest, self.subproblems)
        # 4. Each ranks the archive, models its best points and searches their bounding box.
        training = (f + penalties[:, None] * violation).argsort(axis=1)[:, :size]
        for trials, scores in zip(*self._evolve(training, penalties, run, rng), strict=True):
            batch.add_first(trials, scores.argsort())
        return batch.proposal(state)

    def _evolve(self, training: Ints, penalties: Floats, run: Run, rng: Generator) -> tuple[Floats, Floats]:
        """DE/rand/1/bin for all subproblems at once: every trial, and its score, by subproblem."""
        archive = run.done
        sharing: dict[bytes, list[int]] = {}
        for k, rows in enumerate(np.sort(training)):
            sharing.setdefault(rows.tobytes(), []).append(k)
        first = training[:, : self.population]
        count, size = first.shape
        owner, member = np.divmod(np.arange(count * size), size)
        models = [(np.isin(owner, ks).nonzero()[0], fit(archive, training[ks[0]])) for ks in sharing.values()]
        low, high = np.stack([bounding_box(archive.X[rows]) for rows in training], axis=1)[:, owner]

        X = archive.X[first.ravel()]
        fitness = archive.F[first.ravel(), 0] + penalties[owner] * archive.violation[first.ravel()]
        made = np.empty((count, self.generations, size, run.n_var))
        scores = np.empty(made.shape[:-1])
        predicted = np.empty((len(X), 1 + run.n_con))
        for generation in range(self.generations):
            base, plus, minus = partners(member, size, 3, rng) + owner * size
            trials = binomial(X, displaced(X[base], X, plus, minus, self.scale), self.crossover, rng)
            trials = as_evaluated(mirror_or_clip(trials, rng, low, high), run)
            for rows, model in models:
                predicted[rows] = model.predict(trials[rows])
            score = predicted[:, 0] + penalties[owner] * total_violation(predicted[:, 1:])
            won = score <= fitness
            X[won], fitness[won] = trials[won], score[won]
            made[:, generation], scores[:, generation] = (
                trials.reshape(count, size, -1),
                score.reshape(count, -1),
            )
        return made.reshape(count, -1, run.n_var), scores.reshape(count, -1)
