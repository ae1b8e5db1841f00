"""SAPO's partial optimization as a move, with the target chosen by what has worked.

SAPO takes its targets in a fixed round. Here each is drawn by its recent rate of success, and a constraint is a
target only while it is what keeps better designs from being feasible.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.operators.differential import best_1, binomial, mirror, rand_1
from parsimo.operators.feasibility import feasibility_order, fold_equalities
from parsimo.operators.partial_ranking import OBJECTIVE, partial_ranking

from ..surrogate_de import FEWEST_PARENTS, as_evaluated, fit, fresh_trials
from .evidence import whole_designs

PARENTS = 40
MOST_TRAINING = 300


class Partial(NamedTuple):
    #: For each constraint and, last, the objective: a running share of its trials that brought a new best.
    success: Floats
    target: int = OBJECTIVE
    best_id: int = -1

    @classmethod
    def fresh(cls, run: Run) -> "Partial":
        return cls(np.full(run.n_con - run.n_eq + 1, 0.2))

    @staticmethod
    def takes(run: Run) -> bool:
        """Its model needs more points than there are variables."""
        return run.n_var < MOST_TRAINING * 2 // 3

    def step(self, best: Points, run: Run, rng: Generator) -> tuple["Partial", Floats | None]:
        success = self.success.copy()
        success[self.target] += 0.1 * ((best.id[0] != self.best_id) - success[self.target])
        archive = whole_designs(run)
        archive = best + archive[archive.id != best.id[0]]
        if len(archive) < FEWEST_PARENTS:
            return self, None
        f, G = archive.F[:, 0], fold_equalities(archive.G, run.n_eq)
        rivals = f < f[0] if best.feasible[0] else np.ones(len(f), bool)
        in_the_way = np.count_nonzero(G[rivals] > 0, axis=0) >= FEWEST_PARENTS
        odds = (success + 0.02) * np.append(in_the_way / max(in_the_way.sum(), 1), 1)
        target = int(rng.choice([*range(len(in_the_way)), OBJECTIVE], p=odds / odds.sum()))
        watched = slice(None) if target == OBJECTIVE else slice(target, target + 1)

        ranked = partial_ranking(f, G, target, int(np.clip(5 * run.n_var, PARENTS, MOST_TRAINING)))
        parents = archive.X[ranked[:PARENTS]]
        members = np.arange(4 * PARENTS) % len(parents)
        scale = rng.uniform(0.3, 1, (len(members), 1))
        mutants = np.vstack(
            [rand_1(parents, members, scale, rng), best_1(parents, members, best.X[0], scale, rng)]
        )
        trials = as_evaluated(mirror(binomial(parents[np.tile(members, 2)], mutants, 0.9, rng)), run)
        predicted = fit(archive, ranked).predict(trials)
        order = feasibility_order(predicted[:, 0], fold_equalities(predicted[:, 1:], run.n_eq)[:, watched])
        X = next(fresh_trials(trials, order, run), None)
        return Partial(success, target, int(best.id[0])), X
