"""SAPO's partial optimization as a move, with the target chosen by what has worked.

SAPO takes its targets in a fixed round. Here each is drawn by its recent rate of success, and a constraint is a
target only while it is what keeps better designs from being feasible. One more target is the objective alone,
which crosses infeasible ground. A local search then starts from where the steps have led.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.models.rbf import fit_rbf
from parsimo.operators.differential import best_1, binomial, mirror_or_clip, rand_1
from parsimo.operators.feasibility import feasibility_order, fold_equalities
from parsimo.operators.partial_ranking import OBJECTIVE, partial_ranking

from ..surrogate_de import FEWEST_PARENTS, as_evaluated, fresh_trials
from .evidence import lap_length, outputs, whole_designs

#: The target that stands for the objective without its limits.
ALONE = -2
PARENTS = 40
MOST_TRAINING = 300
#: A turn lasts one lap, or up to this many while the objective alone has that rate of success.
MOST_LAPS, PROMISING = 4, 0.45

#: The outputs that a model expects of some trials. It may learn from the given rows of the archive.
Predictor = Callable[[Floats, Ints], Floats]


def ranked_trials(
    X: Floats, Y: Floats, target: int, count: int, predict: Predictor, run: Run, rng: Generator
) -> Floats:
    """One step for `target`: trials from the `count` designs that suit it best, the most promising first.

    Y holds the objective and the columns of G at the designs X.
    """
    f, G = Y[:, 0], fold_equalities(Y[:, 1:], run.n_eq)
    watched = {OBJECTIVE: slice(None), ALONE: slice(0)}.get(target, slice(target, target + 1))
    ranked = partial_ranking(f, G[:, :0] if target == ALONE else G, max(target, OBJECTIVE), count)
    rows = ranked[:PARENTS]
    parents, members = X[rows], np.arange(4 * PARENTS) % len(rows)
    best = parents[feasibility_order(f[rows], G[rows, watched])[0]]
    scale = rng.uniform(0.3, 1, (len(members), 1))
    mutants = np.vstack([rand_1(parents, members, scale, rng), best_1(parents, members, best, scale, rng)])
    trials = as_evaluated(mirror_or_clip(binomial(parents[np.tile(members, 2)], mutants, 0.9, rng), rng), run)
    predicted = predict(trials, ranked)
    return trials[feasibility_order(predicted[:, 0], fold_equalities(predicted[:, 1:], run.n_eq)[:, watched])]


class Partial(NamedTuple):
    #: For each constraint, then `ALONE` and `OBJECTIVE`: a running share of its trials that succeeded.
    success: Floats
    target: int = OBJECTIVE
    #: The best design and the least objective before the latest trial.
    best_id: int = -1
    least: float = np.inf
    #: Whether any limit stands in the way.
    crossing: bool = False
    #: The steps of this turn, and its design of least objective, if that is below the best design's.
    steps: int = 0
    found: Points | None = None

    @classmethod
    def fresh(cls, run: Run) -> "Partial":
        return cls(np.append(np.full(run.n_con - run.n_eq, 0.2), [0.6, 0.2]))

    @staticmethod
    def takes(run: Run) -> bool:
        """Its model needs more points than there are variables."""
        return run.n_var < MOST_TRAINING * 2 // 3

    def step(self, best: Points, run: Run, rng: Generator) -> tuple["Partial", Floats | None]:
        laps = MOST_LAPS if self.success[ALONE] > PROMISING and self.crossing else 1
        if self.steps >= laps * lap_length(run):
            tried = run.done[-lap_length(run) :]
            return self._replace(
                found=tried[[int(tried.F.argmin())]] if tried.F.min() < best.F[0, 0] else None
            ), None
        archive = whole_designs(run)
        archive = best + archive[archive.id != best.id[0]]
        if len(archive) < FEWEST_PARENTS:
            return self, None
        Y = outputs(archive, n_eq=0)
        f, success = Y[:, 0], self.success.copy()
        succeeded = f.min() < self.least if self.target == ALONE else best.id[0] != self.best_id
        success[self.target] += 0.1 * (succeeded - success[self.target])
        rivals = f < f[0] if best.feasible[0] else np.ones(len(f), bool)
        in_the_way = (
            np.count_nonzero(fold_equalities(archive.G, run.n_eq)[rivals] > 0, axis=0) >= FEWEST_PARENTS
        )
        odds = (success + 0.02) * np.append(in_the_way / max(in_the_way.sum(), 1), [in_the_way.any(), 1])
        target = int(rng.choice([*range(len(in_the_way)), ALONE, OBJECTIVE], p=odds / odds.sum()))

        def predict(trials: Floats, rows: Ints) -> Floats:
            return fit_rbf(archive.X[rows], Y[rows]).predict(trials)

        count = int(np.clip(5 * run.n_var, PARENTS, MOST_TRAINING))
        trials = ranked_trials(archive.X, Y, target, count, predict, run, rng)
        trial = next(fresh_trials(trials, np.arange(len(trials)), run), None)
        return Partial(
            success, target, int(best.id[0]), float(f.min()), bool(in_the_way.any()), self.steps + 1
        ), trial
