"""Learns a problem's structure, then minimizes the aligned variables once for the whole front.

An *anchor* is a design whose trade-off variables are held while the others are minimized. Blocks of variables
that touch different objectives descend side by side, so one evaluation serves them all.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.points import Points
from parsimo.models.warping import HUGE
from parsimo.operators.choosing import weighted
from parsimo.operators.lattice import default_population

from .descent import Descent
from .probing import ROUND, Probing
from .sheet import Sheet
from .structure import blocks, effect_sizes, significant, way_along

#: An anchor gets the whole remaining allowance unless sharing it would leave each this many sweeps.
SHARED_SWEEPS = 25
#: The shares of the budget that are kept for spreading along the front: from an anchor's first leap, which
#: gains most, and from what follows it.
LEAST_RESERVE, MOST_RESERVE = 0.1, 0.3
#: Up to this many points are taken to be a first design, and not the fruit of a search.
UNSEARCHED = 100


def responses(points: Points) -> Floats:
    """The objectives, then the violation: a variable that trades an objective against that is not aligned."""
    return np.column_stack([points.F, points.violation]).clip(-HUGE, HUGE)


def _allowance(run: Run, reserve: float) -> int:
    return int((1 - reserve) * run.budget - run.spent)


def _polishing_allowance(run: Run) -> int:
    needed = 5 * default_population(run.n_obj) / run.budget
    return _allowance(run, float(np.clip(needed, LEAST_RESERVE, MOST_RESERVE)))


class Anchor(NamedTuple):
    start: Floats
    descents: list[Descent]
    spent: int = 0

    def best(self, unknown: Floats) -> Floats:
        """The best design so far, with `unknown` for the aligned variables that show no effect here."""
        x = unknown.copy()
        for descent in self.descents:
            x[descent.axes] = descent.best
        return x

    def sweep(self) -> int:
        """What it costs to move each unfinished variable once."""
        return max((len(d.axes) for d in self.descents if d.phase != "finished"), default=0)

    def first_cost(self) -> int:
        """About how many evaluations it takes until every descent has made a leap."""
        stencils = [2 * len(d.axes) if d.phase == "origin" else len(d.waiting()) for d in self.descents]
        return max(stencils, default=0) + 9

    def can_use(self, allowance: float) -> bool:
        """Whether any descent can finish what it is at. Half a stencil is worth nothing."""
        return any(
            descent.phase in ("leap", "merge") or 0 < 1.1 * len(descent.waiting()) <= allowance
            for descent in self.descents
        )

    def has_leapt(self) -> bool:
        return all(descent.leaps for descent in self.descents)

    def entries(self, workers: int) -> list[Ints]:
        """The entries of each descent's queue that go into the next round, which ends with the shortest queue."""
        waiting = [descent.waiting() for descent in self.descents]
        lengths = [len(entries) for entries in waiting if len(entries)]
        size = min(max(min(lengths), 2 * workers - 1, max(lengths) // 12), ROUND)
        return [entries[:size] for entries in waiting]

    def plan(self, workers: int) -> Floats:
        entries = self.entries(workers)
        X = np.tile(self.best(self.start), (max(map(len, entries)), 1))
        for descent, rows in zip(self.descents, entries, strict=True):
            X[: len(rows), descent.axes] = descent.queue.designs(descent.origin, rows)
        return X

    def read(self, F: Floats, allowance: float, workers: int) -> "Anchor":
        descents = [
            descent.told(rows, F[: len(rows)], allowance / len(descent.axes), workers)
            for descent, rows in zip(self.descents, self.entries(workers), strict=True)
        ]
        return Anchor(self.start, descents, self.spent + len(F))


class Survey(NamedTuple):
    probing: Probing
    anchors: list[Anchor]
    #: The number of finished rounds.
    rounds: int = 0
    #: The anchor that the current round serves, and the number of workers that it was planned for.
    current: int = 0
    workers: int = 1

    @classmethod
    def begin(cls, elites: Points, run: Run, only_if_rugged: bool) -> "Survey":
        """The base is the first design, near the middle, unless a search has already found better ones."""
        base = run.done[:1]
        near_middle = abs(base.X - 0.5).max(initial=0, where=run.levels == 0) <= 0.05
        if not near_middle or len(run.done) > UNSEARCHED:
            base = elites[[weighted(elites.F, np.ones(run.n_obj))]]
        spacing = (run.levels > 0) / run.levels.clip(1)
        spread = np.ptp(responses(run.done), axis=0) if only_if_rugged else None
        return cls(Probing.at(base.X[0].clip(0, 1), responses(base)[0], spacing, spread), [])

    def has_gained(self) -> bool:
        return bool(self.anchors) and self.anchors[0].has_leapt()

    def plan(self, run: Run, workers: int, rng: Generator) -> tuple["Survey", Floats] | None:
        """The next round of designs, or None if there is nothing to gain from what the budget leaves."""
        probing, allowance = self.probing, _allowance(run, LEAST_RESERVE)
        if probing.stage in ("smooth", "nothing") or allowance <= -LEAST_RESERVE / 2 * run.budget:
            return None
        if probing.stage != "done":
            if probing.stage == "singles" and 2 * len(probing.unprobed()) > allowance:
                return None
            return self, probing.plan(rng)
        survey = self._with_next_anchor(allowance)
        current = survey._next_in_turn(_polishing_allowance(run))
        if current is None:
            return None
        return survey._replace(current=current, workers=workers), survey.anchors[current].plan(workers)

    def read(self, F: Floats, run: Run) -> "Survey":
        if self.probing.stage != "done":
            return self._replace(probing=self.probing.read(F), rounds=self.rounds + 1)
        anchors = list(self.anchors)
        anchors[self.current] = anchors[self.current].read(F, _polishing_allowance(run), self.workers)
        return self._replace(anchors=anchors, rounds=self.rounds + 1)

    def _with_next_anchor(self, allowance: int) -> "Survey":
        """First the base. With a link, then each end of it, first the one at which more objectives respond."""
        probing = self.probing
        if not self.anchors:
            return self._with(self._base_anchor(), allowance)
        if probing.link < 0 or len(self.anchors) == 3 or not self.anchors[-1].has_leapt():
            return self
        side = np.argsort(-probing.responds[:, :-1].sum(axis=1), kind="stable")[len(self.anchors) - 1]
        station = probing.bounds()[probing.link, side]
        if any(station == anchor.start[probing.link] for anchor in self.anchors):
            return self
        start = self.anchors[0].best(probing.base)
        start += 1e-9 * (0.5 - start) * (probing.spacing == 0)  # a repeat of a design would bring no result
        start[probing.link] = station
        return self._with(self._anchor(start, probing.responds[side]), allowance)

    def _with(self, anchor: Anchor, allowance: int) -> "Survey":
        return self._replace(anchors=[*self.anchors, anchor]) if anchor.first_cost() <= allowance else self

    def _anchor(self, start: Floats, responds: Bools) -> Anchor:
        probing = self.probing
        aligned = probing.aligned
        effects = significant(probing.ends - probing.at_base, probing.noise)
        units = np.where(
            effects[aligned].any(axis=(0, 1)), effect_sizes(effects[aligned]), effect_sizes(effects)
        )
        units = np.maximum(
            units, 30 * probing.noise
        )  # an objective that shows little but noise gets little weight
        descents, objectives_alone = [], np.append(responds[:-1], False)
        for axes, objectives in blocks(probing.touches & aligned[:, None] & objectives_alone):
            weights = objectives / units
            noise = float(np.linalg.norm(weights * probing.noise))
            descents.append(Descent.at(start[axes], axes, probing.spacing[axes], weights, noise))
        return Anchor(start, descents)

    def _base_anchor(self) -> Anchor:
        """The probes have already paid for its origin and for part of its first stencil."""
        probing = self.probing
        anchor = self._anchor(probing.base, np.ones(len(probing.at_base), bool))
        descents = []
        for descent in anchor.descents:
            descent = descent.told(np.arange(1), probing.at_base[None], 0, 1)
            paid = np.flatnonzero(probing.probed[descent.axes].repeat(2))
            descents.append(descent.told(paid, np.vstack(list(probing.ends[descent.axes]))[paid], 0, 1))
        return anchor._replace(descents=descents)

    def _next_in_turn(self, allowance: int) -> int | None:
        """Every anchor makes one leap. Then they take turns or, if there is little left, go one after another."""
        if self.anchors and not self.anchors[-1].has_leapt():
            return len(self.anchors) - 1
        unfinished = [k for k in (1, 0, 2) if k < len(self.anchors) and self.anchors[k].can_use(allowance)]
        sweeps = sum(self.anchors[k].sweep() for k in unfinished)
        if unfinished and allowance + sum(self.anchors[k].spent for k in unfinished) > SHARED_SWEEPS * sweeps:
            return min(unfinished, key=lambda k: self.anchors[k].spent)
        return next(iter(unfinished), None)

    def sheet(self) -> Sheet | None:
        probing = self.probing
        if not self.anchors:
            return None
        link, middle = probing.link, self.anchors[0].best(probing.base)
        ends = [anchor for anchor in self.anchors[1:] if anchor.has_leapt()]
        anchors = [middle]
        for anchor in ends:
            # What shows no effect at this end follows the line from the other end through the middle.
            guess = middle.copy()
            for other in (other for other in ends if other is not anchor):
                reach = (anchor.start[link] - middle[link]) / (other.start[link] - middle[link])
                guess += reach * (other.best(middle) - middle)
            guess[link] = anchor.start[link]
            anchors.append(anchor.best(guess))
        values = [track[:, 0] for track in probing.tracks]
        shares = [
            0.98 * way_along(track[:, 1:]) + 0.02 * (t - t[0]) / np.ptp(t)
            for t, track in zip(values, probing.tracks, strict=True)
        ]
        highest = [track[:, 1:-1].argmax(axis=0) for track in probing.tracks]
        corners = np.column_stack([share[rows] for share, rows in zip(shares, highest, strict=True)])
        stations = np.array(sorted(anchors, key=lambda x: x[link]))
        return Sheet(probing.trade_offs, values, shares, corners, stations, link, self.rounds)
