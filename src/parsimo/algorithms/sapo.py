"""SAPO: Nishihara and Nakata, "A Surrogate-assisted Partial Optimization for Expensive Constrained
Optimization Problems", PPSN 2024, doi:10.1007/978-3-031-70068-2_24.

Our choices where the paper and the authors' program are silent:

- With no constraints, f is the only target.
- A training set of fewer than D + 2 points is filled up with the best others under the feasibility rule.
- An equality counts as one constraint, |h| - tolerance, and h itself is modelled.
- Several workers get successive targets. A trial that repeats a design gives way to the next best.
"""

import logging
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.operators.differential import binomial, displaced, mirror, partners
from parsimo.operators.feasibility import feasibility_order, fold_equalities
from parsimo.operators.partial_ranking import OBJECTIVE, partial_ranking

from .settings import check_counts, check_number, check_option
from .surrogate_de import FEWEST_PARENTS, SurrogateDE, as_evaluated, fit, fresh_trials

log = logging.getLogger(__name__)

#: For adaptive targets: the weight that a trial loses with each later one for the same target, the rate of success
#: that is assumed at first, and the odds that are added so that no target is written off.
FADING, PRIOR_SUCCESS, LEAST_ODDS = 0.1, 0.2, 0.02


class State(NamedTuple):
    turn: int = 0  # the place in the round of targets
    fell_back: bool = False


@dataclass(frozen=True)
class SAPO(SurrogateDE[State]):
    """Pays for one DE trial a step, chosen to improve one target: f, or a single constraint.

    `targets` and `mutation` give the paper's ablations: "none" is VUA, "objective" VTO and "constraints" VTC.
    "adaptive" is ours, not the paper's: each target is drawn by its recent success.
    `reading` settles the three points on which the paper and the authors' program differ.
    """

    population: int = 100
    scale: float = 0.5
    crossover: float = 0.9
    targets: Literal["all", "objective", "constraints", "none", "adaptive"] = "all"
    mutation: Literal["both", "rand", "best"] = "both"
    reading: Literal["program", "paper"] = "program"

    def __post_init__(self) -> None:
        check_counts(self, population=FEWEST_PARENTS)
        check_number("scale", self.scale, 0.01, 2)
        check_number("crossover", self.crossover, 0, 1)
        check_option("targets", self.targets, ("all", "objective", "constraints", "none", "adaptive"))
        check_option("mutation", self.mutation, ("both", "rand", "best"))
        check_option("reading", self.reading, ("program", "paper"))

    def start(self, run: Run, rng: Generator) -> State:
        return State()

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        archive = run.done
        f, G = archive.F[:, 0], fold_equalities(archive.G, run.n_eq)
        if self.targets == "adaptive":
            target = _drawn_target(f, G, archive.tag("target"), rng)
        else:
            target, state = self._next_target(state, G)
        watched = slice(None) if target == OBJECTIVE else slice(target, target + 1)

        # 1, 2. Rank the archive for this target, and integrate the lists.
        parents, training = self._select(f, G, target, run.n_var)
        # 3. Generate.
        best = feasibility_order(f[parents], G[parents, watched])[0]
        trials = as_evaluated(self._trials(archive.X.take(parents, axis=0), best, rng), run)
        # 4. Model.
        predicted = fit(archive, training).predict(trials)
        # 5. Prescreen: the feasibility rule, on the target alone if that is a constraint.
        order = feasibility_order(predicted[:, 0], fold_equalities(predicted[:, 1:], run.n_eq)[:, watched])
        tags = {"target": target} if self.targets == "adaptive" else {}
        return Proposal(next(fresh_trials(trials, order, run), trials[:0]), state, **tags)

    def _round(self, n_con: int) -> list[int]:
        constraints = list(range(n_con))
        if not n_con or self.targets in ("objective", "none"):
            return [OBJECTIVE]
        if self.targets == "constraints":
            return constraints
        return [OBJECTIVE, *constraints] if self.reading == "paper" else constraints + [OBJECTIVE] * n_con

    def _next_target(self, state: State, G: Floats) -> tuple[int, State]:
        """Skip the constraints that too few points break to serve as parents."""
        targets = self._round(G.shape[1])
        for turn in range(state.turn, state.turn + len(targets)):
            target = targets[turn % len(targets)]
            if target == OBJECTIVE or np.count_nonzero(G[:, target] > 0) >= FEWEST_PARENTS:
                return target, State((turn + 1) % len(targets), state.fell_back)
        if not state.fell_back:
            log.warning(
                "sapo-vtc targets the objective while no constraint is broken by %d points.", FEWEST_PARENTS
            )
        return OBJECTIVE, State(state.turn, fell_back=True)

    def _select(self, f: Floats, G: Floats, target: int, n_var: int) -> tuple[Ints, Ints]:
        """The rows of the parents and of the training set."""
        size, paper = 5 * n_var, self.reading == "paper"
        count = max(size, self.population)
        if self.targets == "none":
            ranked = feasibility_order(f, G)
            return ranked[: self.population], ranked[:size]

        ranked = partial_ranking(f, G, target, count, all_ahead_at_first=paper)
        parents, training = ranked[: self.population], ranked[:size]
        cap = self.population // 2
        if target == OBJECTIVE and not paper and len(ranked) > cap and (G[ranked[cap]] <= 0).all():
            parents = partial_ranking(f, G, target, self.population, feasible_cap=cap)
        if len(training) < n_var + 2:
            others = feasibility_order(f, G)[:size]
            training = np.concatenate([training, others[~np.isin(others, training)]])[:size]
        return parents, training

    def _trials(self, parents: Floats, best: int, rng: Generator) -> Floats:
        """Two trials for each parent. DE/best/1 is DE/rand/1 with the best parent as its base."""
        size = len(parents)
        base, plus, minus = partners(np.arange(2 * size) % size, size, 3, rng)
        base[{"best": 0, "both": size, "rand": 2 * size}[self.mutation] :] = best
        mutants = displaced(parents.take(base, axis=0), parents, plus, minus, self.scale)
        return mirror(binomial(np.concatenate([parents, parents]), mutants, self.crossover, rng))


def _drawn_target(f: Floats, G: Floats, aimed_at: Floats, rng: Generator) -> int:
    """By how often each target's trials gave a new best point.

    The constraints share one chance, and only those take part that keep better points from being feasible.
    """
    ranks = np.argsort(feasibility_order(f, G))
    succeeded = ranks == np.minimum.accumulate(ranks)
    rivals = f < f[(G <= 0).all(axis=1)].min(initial=np.inf)
    in_the_way = np.flatnonzero(np.count_nonzero(G[rivals] > 0, axis=0) >= FEWEST_PARENTS).tolist()
    targets, odds = [OBJECTIVE, *in_the_way], []
    for target in targets:
        latest = succeeded[aimed_at == target][::-1]
        weights = FADING * (1 - FADING) ** np.arange(len(latest))
        success = weights @ latest + PRIOR_SUCCESS * (1 - weights.sum())
        odds.append((success + LEAST_ODDS) / (1 if target == OBJECTIVE else len(in_the_way)))
    return int(rng.choice(targets, p=np.divide(odds, sum(odds))))
