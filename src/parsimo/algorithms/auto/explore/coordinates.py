"""A global search along each axis through the best design, for optima that differ in a few variables."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.operators.line_search import next_on_lines, on_cells

from ..incumbent import violation
from ..strategy import Context

MOST_SAMPLES, MOST_LINES = 48, 200
#: When the best design moves this far along an axis, that line's samples are dropped.
ELSEWHERE = 0.04
#: Valleys this near the best design are the local searches' to follow.
NEARBY = 4e-3
#: Moves add up if their combination errs by less than this share of their effects.
ADDITIVE = 0.03
#: The evaluations between tests of that.
RETEST = 12


class Coordinates(NamedTuple):
    """A line keeps its samples when the best design moves along another, as if the effects added up."""

    axes: tuple[int, ...] = ()
    #: For each line, the places sampled and their merits, padded with NaN. The best design's comes first.
    places: Floats = np.empty((0, MOST_SAMPLES))
    merits: Floats = np.empty((0, MOST_SAMPLES))
    #: The share of the tests in which two moves added up, their number, and the evaluations since the last.
    additivity: float = 0.0
    tests: int = 0
    untested: int = RETEST - 2
    #: The two latest single moves, and the design that they were made from.
    moves: tuple[int, ...] = ()
    base: int = -1
    finished_at: int = -1
    #: The lengths of the latest moves to better valleys.
    hops: tuple[float, ...] = ()

    def applies(self, context: Context) -> bool:
        run = context.run
        is_news = (
            self.finished_at < 0
            or abs(run.take(np.array([self.finished_at])).X - context.elites.X).max() > ELSEWHERE
        )
        return run.n_obj == 1 and len(run.done) > 2 * run.n_var + 6 and context.left > run.n_var and is_news

    def promise(self, context: Context) -> float:
        if not context.elites.feasible[0]:
            return 0.0
        return self.additivity * min(2.5 * self._bumpy(), 1) if self.tests else 1.0

    def _bumpy(self) -> float:
        """How far the lines have several valleys, of those with samples enough to show it."""
        merits = np.take_along_axis(self.merits, self.places.argsort(axis=1), 1)
        rises = np.diff(merits)
        peaks = ((rises[:, :-1] > 0) & (rises[:, 1:] < 0)).sum(axis=1)
        shown = (peaks > 0) | ((~np.isnan(merits)).sum(axis=1) >= TELLING)
        return float((np.minimum(peaks, 2) ** 1.5 @ shown / 3 + 0.4) / (shown.sum() + 1.5))

    def propose(self, n: int, context: Context, rng: Generator) -> Proposal:
        run, best = context.run, context.elites
        context.findings["additivity"] = self.additivity
        context.findings["valleys"] = min(len(self.hops), 2) / 2 * self.additivity
        state, x = self._followed(best.X[0], run, rng), best.X[0]
        if self.untested >= RETEST and len(self.moves) == 2:
            base, first, second = run.take(np.array([self.base, *self.moves])).X
            state = state._replace(untested=0, moves=())
            if run.fresh((both := first + second - base)[None])[0]:
                return Proposal(
                    both, state, line=-1, base=self.base, first=self.moves[0], second=self.moves[1]
                )
        places = state._next_places(run, rng)
        places[context.own(run.pending).tag("line", -1).astype(int).clip(0)[: context.awaited]] = np.nan
        X = np.tile(x, (len(places), 1))
        X[np.arange(len(X)), state.axes] = np.nan_to_num(places)
        lines = np.flatnonzero(~np.isnan(places))
        lines = lines[run.fresh(X[lines])]
        if not len(lines):
            return context.nothing(state._replace(finished_at=-1 if context.awaited else int(best.id[0])))
        counts = (~np.isnan(state.places[lines])).sum(axis=1)
        # Two lines go ahead, to show early whether there are other valleys.
        ahead = (lines < 2) & (counts < TELLING) & (self.tests > 0)
        lines = lines[np.argsort(counts * ~ahead + rng.random(len(lines)))[:n]]
        # Until it arrives, a sample counts as a failure.
        sampled, slots = state.places.copy(), (~np.isnan(state.places[lines])).sum(axis=1)
        sampled[lines, slots] = places[lines]
        state = state._replace(places=sampled, untested=state.untested + len(lines), finished_at=-1)
        return Proposal(
            X[lines], state, line=lines, base=best.id[0], first=slots, second=state.merits[lines, 0]
        )

    def update(self, told: Points, context: Context) -> "Coordinates":
        run, state, merits, places = context.run, self, self.merits.copy(), self.places.copy()
        for row, (line, base, first) in enumerate(
            np.array([told.tag(k) for k in ("line", "base", "first")], dtype=int).T
        ):
            point, second = told[[row]], told.tag("second")[row]
            if line < 0:
                Y = run.take(np.array([base, first, int(second), point.id[0]])).F[:, 0]
                effects = Y[1:3] - Y[0]
                adds_up = abs(Y[3] - Y[0] - effects.sum()) <= ADDITIVE * abs(effects).min()
                share = max(1 / (state.tests + 1), 0.3)
                state = state._replace(
                    additivity=state.additivity + share * (adds_up - state.additivity), tests=state.tests + 1
                )
            elif not np.isnan(places[line, first]):
                merits[line, first] = second + _rise(run.take(np.array([base])), point, run)
                if point.id[0] == context.elites.id[0]:
                    if (hop := abs(places[line, first] - places[line, 0])) > STEPS[0]:
                        state = state._replace(hops=(*state.hops[-7:], float(hop)))
                    for table in (places, merits):
                        table[line, [0, first]] = table[line, [first, 0]]
                    moves: tuple[int, ...] = ()
                else:
                    moves = (*state.moves[-1:] * int(base == state.base), int(point.id[0]))
                state = state._replace(moves=moves, base=int(base))
        return state._replace(places=places, merits=merits)

    def _followed(self, x: Floats, run: Run, rng: Generator) -> "Coordinates":
        """The lines through x."""
        axes = self.axes or tuple(rng.permutation(run.n_var)[:MOST_LINES].tolist())
        places, merits = (
            table.copy() if self.axes else np.full((len(axes), MOST_SAMPLES), np.nan)
            for table in (self.places, self.merits)
        )
        here = x[list(axes)]
        dropped = ~(abs(places[:, 0] - here) < ELSEWHERE) | (
            (run.levels[list(axes)] > 0) & (places[:, 0] != here)
        )
        places[dropped], merits[dropped] = np.nan, np.nan
        places[:, 0], merits[dropped, 0] = here, 0.0
        return self._replace(axes=axes, places=places, merits=merits)

    def _next_places(self, run: Run, rng: Generator) -> Floats:
        """For each line, or NaN once it is finished."""
        levels, here = run.levels[list(self.axes)], self.places[:, 0]
        spacing, counts = np.where(levels, 1 / levels.clip(1), 0), (~np.isnan(self.places)).sum(axis=1)
        places, started = np.full(len(here), np.nan), (counts > 2) & (counts < MOST_SAMPLES)
        if started.any():
            width = counts.max()
            places[started] = next_on_lines(
                self.places[started, :width], self.merits[started, :width], spacing[started]
            )
        low, high = np.fmin.reduce(self.places, axis=1), np.fmax.reduce(self.places, axis=1)
        outside = np.where(
            low > 1 - high,
            low * rng.uniform(0, 0.5, len(here)),
            1 - (1 - high) * rng.uniform(0, 0.5, len(here)),
        )
        sizes = np.exp(rng.uniform(*np.log(STEPS), len(here)))
        luck, unfinished = rng.random(len(here)), (counts <= 2) | ~np.isnan(places)
        choices = [
            (
                outside,
                (np.maximum(low, 1 - high) > EDGE)
                & (~unfinished | (rng.random(len(here)) < OUTSIDE))
                & (counts < MOST_SAMPLES),
            ),
            (here + sizes * rng.choice([-1, 1], len(here)), unfinished & ((counts <= 2) | (luck < RANDOM))),
        ]
        if self.hops:  # ripples repeat, so a step that paid along one axis may along another
            hops = rng.choice(self.hops, len(here)) * rng.choice([-1, 1], len(here))
            choices.insert(0, (here + hops, (counts < MOST_SAMPLES) & (luck > 1 - HOPS) & unfinished))
        for choice, wanted in [(outside, counts <= 2), *choices[::-1]]:
            place = on_cells(choice, spacing)
            is_new = np.fmin.reduce(abs(self.places - place[:, None]), axis=1) > np.maximum(
                spacing / 2, NEARBY
            )
            places = np.where(wanted & is_new & (abs(choice - 0.5) <= 0.5), place, places)
        return places


STEPS, RANDOM, HOPS, OUTSIDE = (0.02, 0.5), 0.2, 0.4, 0.4
EDGE, TELLING = 0.2, 7


def _rise(base: Points, point: Points, run: Run) -> float:
    """The objective's change, plus a price on breaking the limits that is high beside its usual changes."""
    before, after = violation((base + point).G, run)
    change = float(point.F[0, 0] - base.F[0, 0])
    if before == after:
        return change
    early = run.done.F[: 2 * run.n_var + 6, 0]
    price = float(np.median(abs(early - np.median(early)))) + 1e-100
    return float(
        price * (after - before) + (change * (before == 0) if after == 0 else abs(change) * (before == 0))
    )
