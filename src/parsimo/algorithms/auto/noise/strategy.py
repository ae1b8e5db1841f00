"""A search for the best mean, in batches that grow with the runs so far, so that models are fitted rarely."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import AGAIN, Proposal
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.models.distances import squared_distances
from parsimo.models.noise.locality import MOST_SITES
from parsimo.models.noise.means import FEWEST_SITES
from parsimo.models.noise.process import Settings
from parsimo.operators.sampling import latin_hypercube

from ..incumbent import inside
from ..strategy import Context
from .candidates import around, in_other_basins
from .handover import matters
from .information import Information
from .outlook import Optimum, Outlook

#: The phases, in shares of the budget: covering the box; following random draws of the posterior, and from the
#: next on mostly in other basins; then settling the choice; and last, witnessing it.
COVERING, BASINS, SETTLING, WITNESSING = 0.15, 0.25, 0.55, 0.95
#: A batch is this share of the runs so far, and the kernels are tuned again once these have grown by the next.
BATCH, RETUNING = 0.1, 1.3
#: While exploring, the share of a batch that follows the draws, and that goes to other basins.
DRAWN, ELSEWHERE = 0.7, 0.8
POOL = 200
#: The tag of the designs that were the optimum of the models when they were proposed.
FAVOURED = "favoured"


class NoisySearch(NamedTuple):
    #: The latest optimum, around which the models are most precise.
    origin: Floats | None = None
    settings: dict[int, Settings] = {}  # noqa: RUF012
    #: The number of runs at the latest tuning. Below 0 until it first proposes.
    tuned_at: int = -1
    #: Whether the models held only nearby designs, which change too fast for the kernels to last.
    is_local: bool = False

    def applies(self, context: Context) -> bool:
        return context.run.noisy and (self.tuned_at >= 0 or matters(context.run))

    def promise(self, context: Context) -> float:
        return 1.0

    def update(self, told: Points, context: Context) -> Self:
        return self

    def propose(self, n: int, context: Context, rng: Generator) -> Proposal:
        run, runs = context.run, context.run.replicates()
        count, progress = len(runs.design), run.spent / run.budget
        wanted = min(max(2 * run.n_var + 4, int(COVERING * run.budget)), run.budget // 3 + 1, MOST_SITES // 3)
        # A scenario that has only now come to bind has run for few designs.
        fewest = np.isfinite(runs.values[np.unique(runs.design, return_index=True)[1]]).sum(axis=0).min()
        is_bare = fewest < min(wanted, FEWEST_SITES) and count < 10 * wanted
        if count + len(run.pending) < wanted or is_bare:
            size = max(wanted - count - len(run.pending), n)
            return Proposal(
                run.snap(latin_hypercube(size, run.n_var, rng)), self._replace(tuned_at=0), **{AGAIN: np.nan}
            )

        if self.origin is None:  # the noise around the best design decides how far the models look
            elite, again = context.elites[:1], 1 + (run.budget > 40)
            return Proposal(
                elite.X[[0] * again], self._replace(origin=elite.X[0], tuned_at=0), **{AGAIN: elite.id[0]}
            )

        is_exploring, is_stale = progress < SETTLING, count >= RETUNING * self.tuned_at or self.is_local
        outlook = Outlook(run, runs, self.origin, self.settings, 7 * is_stale, wary=is_exploring)
        size = max(n, min(int(BATCH * count), (run.budget - run.spent) // 3) + 1)
        # Once a model is nearly full of designs, it takes more runs only as repeats.
        repeats = -(-size // 12) if len(outlook.X) > 0.6 * MOST_SITES else 1
        size = -(-size // repeats)
        aims = (
            np.ones((1, 1))
            if run.n_obj == 1
            else 1 / rng.dirichlet([0.7] * run.n_obj, -(-size // 2)).clip(0.01)
        )
        batch, optima = [], []
        for weights, share in zip(aims, np.array_split(np.arange(size), len(aims)), strict=True):
            confidence = 0.85 if progress < 0.7 else rng.uniform(0.956, 0.98)
            best = outlook.optimum(
                weights / weights.max(), outlook.caution(weights / weights.max(), confidence)
            )
            batch.append(_picks(outlook, best, len(share), repeats, progress, rng))
            optima.append(batch[-1][0])
        if is_exploring and run.n_obj == 1:
            batch.append(_luckiest(outlook))
        state = self._replace(
            origin=optima[-1],
            is_local=bool(outlook.reach < np.inf),
            settings=outlook.settings,
            tuned_at=count if is_stale else self.tuned_at,
        )
        return _as_runs(np.repeat(np.vstack(batch), repeats, axis=0), np.array(optima), state, outlook)


def _picks(
    outlook: Outlook, best: Optimum, size: int, repeats: int, progress: float, rng: Generator
) -> Floats:
    """The optimum itself, so that a run that stops early has it, and then what tells most."""
    run = outlook.run
    is_looking = BASINS < progress < SETTLING and run.n_obj == 1
    elsewhere = (
        in_other_basins(outlook, best, min(int(ELSEWHERE * size), size - 1), rng)
        if is_looking
        else outlook.X[:0]
    )
    pool = around(outlook, best, POOL // run.n_obj, rng)
    if not len(pool) or not outlook.means.models:
        return run.snap(rng.random((size, run.n_var)))
    caution = best.caution
    # The solver's optimum may be one that fails, or lose to a neighbour once rounded.
    if not np.array_equal(pool[0], best.x) or run.levels.any():
        mean, error = outlook.predict(pool)
        first = outlook.merit(mean + caution * error, best.weights).argmin()
        pool[[0, first]] = pool[[first, 0]]
    if progress > WITNESSING and run.n_obj == 1:
        return np.tile(_to_witness(outlook, best._replace(x=pool[0])), (size, 1))
    pending = run.pending.X[-50:]
    information = Information(outlook, best, np.vstack([pool, pending]), rng)
    pool = np.vstack([pool, pending])
    for place in range(len(pool) - len(pending), len(pool)):
        information.expect(place, 1)
    picks = []
    for turn in range(size - len(elsewhere)):
        if not turn:
            picks.append(0)
        elif progress < SETTLING and rng.random() < DRAWN:
            picks.append(rng.choice(information.winners))
        else:
            picks.append(information.most_telling(repeats))
        information.expect(picks[-1], repeats)
    return np.vstack([pool[picks], elsewhere])


def _to_witness(outlook: Outlook, best: Optimum) -> Floats:
    """The most repeated of the designs that are all but as good as the optimum, which is one of them."""
    X, counts = np.vstack([best.x, outlook.X]), np.append(0, outlook.counts)
    mean, error = outlook.predict(X)
    merit = outlook.merit(mean + best.caution * error, best.weights)
    is_close = merit <= merit[0] + 0.15 * best.prices @ error[0]
    return np.asarray(X[np.lexsort([merit, -counts, ~(is_close & inside(X))])[0]])


def _luckiest(outlook: Outlook) -> Floats:
    """The design with the best results, if the models put them down to luck. A repeat will tell."""
    merit = np.nan_to_num(outlook.merit(outlook.means.own, np.ones(1)), nan=np.inf)
    best = merit.argmin()
    is_doubted = (outlook.mean - outlook.means.own > 3 * outlook.error)[best, : outlook.n_pieces].any()
    return outlook.X[[best] * bool(is_doubted and outlook.counts[best] < 3)]


def _as_runs(X: Floats, optima: Floats, state: NoisySearch, outlook: Outlook) -> Proposal:
    """A point that all but equals a design is a repeat of it."""
    squares = squared_distances(X, outlook.X)
    nearest = squares.argmin(axis=1)
    is_repeat = (abs(X - outlook.X[nearest]) < 1e-7).all(axis=1)
    is_optimum = (X[:, None] == optima).all(axis=2).any(axis=1)
    return Proposal(
        X, state, **{AGAIN: np.where(is_repeat, outlook.ids[nearest], np.nan), FAVOURED: is_optimum}
    )
