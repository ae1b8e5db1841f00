"""Minimizes the distance variables once for the whole front, then spreads designs by the position variables.

An *anchor* is a design whose position is held while the other variables descend. Blocks of variables that touch
different objectives descend side by side, so one evaluation serves them all.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.points import Points
from parsimo.models.distances import nearest
from parsimo.operators.lattice import default_population
from parsimo.operators.sampling import latin_hypercube

from ..strategy import Context
from .descent import Descent
from .evolution import TRAINING, batch_size, evolved
from .front import Normalizer
from .probes import SERIAL, responses
from .screening import MANY_VARIABLES, Screening, way_along

#: Work is fully promising if the rest of the budget would pay for it this many times.
AFFORDABLE = 4.0
#: About what it costs, beyond two probes for each variable, before any of them pays.
OVERHEAD = 60
#: Descents leave this many populations for spreading, but at most this share of the budget.
RESERVE, MOST_RESERVE = 5, 0.25
#: While anchors descend, this many designs for each probe keep a front in place.
MEANWHILE = 0.05
#: The most designs in a proposal, which bounds the memory that it takes.
MOST_DESIGNS = 256


class Anchor(NamedTuple):
    start: Floats
    descents: list[Descent]
    spent: int = 0

    def best(self) -> Floats:
        x = self.start.copy()
        for descent in self.descents:
            x[descent.axes] = descent.record
        return x

    def has_leapt(self) -> bool:
        return all(descent.last_start < np.inf for descent in self.descents)

    def is_under_way(self) -> bool:
        return self.has_leapt() or not any(descent.probes.unasked() for descent in self.descents)

    def cost(self) -> float:
        """Of the cheapest work in hand; infinite if there is none."""
        return min((d.cost() for d in self.descents if d.phase != "finished"), default=np.inf)

    def asked(self, serials: Ints, workers: int) -> tuple[Self, Floats]:
        """The next designs. They end with the shortest list of probes, unless that would be very short."""
        lengths = [length for d in self.descents if (length := d.probes.unasked())] or [0]
        serials = serials[: min(max(min(lengths), workers, max(lengths) // 12), max(lengths))]
        X, descents = np.tile(self.best(), (len(serials), 1)), []
        for descent in self.descents:
            probes, U = descent.probes.asked(descent.origin, serials)
            X[: len(U), descent.axes] = descent.designs(U)
            descents.append(descent._replace(probes=probes))
        return self._replace(descents=descents, spent=self.spent + len(X)), X


class ParetoSetModel(NamedTuple):
    """The best known design for each position, in coordinates whose equal steps go equally far along the front."""

    screening: Screening
    #: The anchors' best designs, in rising order of the link.
    stations: Floats

    def place(self, U: Floats) -> Floats:
        X, link = self.stations[:1].repeat(len(U), axis=0), self.screening.link
        positions = [
            np.interp(u, way_along(T), T[:, 0]) for u, T in zip(U.T, self.screening.tracks, strict=True)
        ]
        if len(self.stations) > 1:
            t, ends = positions[int(np.argmax(self.screening.positions() == link))], self.stations[:, link]
            left = (np.searchsorted(ends, t) - 1).clip(0, len(ends) - 2)
            along = (t - ends[left]) / np.diff(ends)[left]
            X = (self.stations[left] + along[:, None] * np.diff(self.stations, axis=0)[left]).clip(0, 1)
        X[:, self.screening.positions()] = np.transpose(positions)
        return X

    def locate(self, X: Floats) -> Floats:
        pairs = zip(X[:, self.screening.positions()].T, self.screening.tracks, strict=True)
        return np.column_stack([np.interp(x, track[:, 0], way_along(track)) for x, track in pairs])

    def spread(self, known: Points, n: int, rng: Generator) -> Floats:
        """New designs, given those that were `known` from these same stations."""
        tracks = self.screening.tracks
        if len(known) >= 3 * len(tracks) + 5:
            return self.place(evolved(self.locate(known.X), known, Normalizer.of(known.F), rng))
        # For each objective, the place at which each variable alone gave most of it up.
        corners = np.column_stack([way_along(track)[track[:, 1:-1].argmax(axis=0)] for track in tracks])
        return self.place(np.vstack([corners, 1.2 * latin_hypercube(n, len(tracks), rng) - 0.1]).clip(0, 1))


class Decomposition(NamedTuple):
    screening: Screening | None = None
    anchors: tuple[Anchor, ...] = ()
    #: The number of probes so far, and `run.spent` after the latest.
    serial: int = 0
    probed_at: int = 0
    #: The anchors' best designs when designs were last spread, the ids of those spread from them, and their number.
    stations: Floats = np.empty((0, 0))
    spread: tuple[int, ...] = ()
    n_spread: int = 0
    #: The designs that are due for spreading while the anchors still descend.
    owed: float = 0.0
    #: It counts the changes of the stations. Spread designs carry its negative as their serial.
    version: int = 1

    def applies(self, context: Context) -> bool:
        return context.run.n_var > 1 and self.promise(context) > 0

    def promise(self, context: Context) -> float:
        return max(self._promises(context))

    def _promises(self, context: Context) -> tuple[float, float]:
        """Of more probes, and of spreading."""
        run, screening = context.run, self.screening
        if screening is None or (not screening.tracks and screening.stage != "done"):
            unprobed = run.n_var - (0 if screening is None else screening.probed.sum())
            cost = 2 * unprobed / (run.n_obj if run.n_var > MANY_VARIABLES else 1) + OVERHEAD
        else:
            rest = np.inf if screening.stage == "done" else OVERHEAD / 4
            cost = max((self.anchors[k].cost() for k in self._workable(run)), default=rest)
        times, plausible = (
            (run.budget - run.spent) / cost,
            1.0 if screening is None else screening.plausibility(),
        )
        # With very many variables, nothing else gets as far even where the structure is poor.
        anyway = (run.n_var / (run.n_var + 100)) ** 2
        probing = float(
            max(
                plausible * min(times / AFFORDABLE, 1) ** 3,
                anyway * (cost < np.inf if self.anchors else np.clip(times - 1, 0, 1)),
            )
        )
        if not len(stations := self._stations()):
            return probing, 0.0
        worth = max(plausible, anyway)
        if np.array_equal(stations, self.stations) and self.n_spread > 2 * run.n_obj + 4:
            if any(descent.phase != "finished" for descent in self.anchors[0].descents):
                worth = max(0.15 * plausible, anyway)  # a front that may be far from the true one
            enough = min(2 * default_population(run.n_obj), run.budget / 10)
            worth *= (np.isin(context.elites.id, self.spread) & context.elites.feasible).mean() ** 2 / (
                1 + (self.n_spread / enough) ** 2
            )
        return probing, worth if cost == np.inf or self.owed > run.n_obj + 8 else min(worth, 0.25) * (
            probing < 0.25
        )

    def _stations(self) -> Floats:
        return np.array([anchor.best() for anchor in self.anchors if anchor.has_leapt()])

    def update(self, told: Points, context: Context) -> Self:
        screening = self.screening and self.screening._replace(probes=self.screening.probes.told(told))
        anchors = tuple(
            anchor._replace(descents=[d._replace(probes=d.probes.told(told)) for d in anchor.descents])
            for anchor in self.anchors
        )
        spread = (*self.spread, *told.id[told.tag(SERIAL) == -self.version].tolist())[-TRAINING:]
        return self._replace(screening=screening, anchors=anchors, spread=spread)

    def propose(self, n: int, context: Context, rng: Generator) -> Proposal:
        run = context.run
        workers = n + len(run.pending)
        self, screening = self._advanced(context, workers, rng)
        probing, spreading = self._promises(context)
        if spreading and (spreading > probing or self.owed > run.n_obj + 8):
            return self._spreading(screening, n, run, rng)
        serials = (
            self.serial + 1 + np.arange(min(max(2 * batch_size(n, run), run.n_var // 4, 6), MOST_DESIGNS))
        )
        anchors = list(self.anchors)
        # The first leap shows whether the rest of the screening is worth its cost.
        leaps_first = bool(anchors) and not anchors[0].is_under_way() and 0 in self._workable(run)
        probes, X = screening.probes.asked(screening.base, serials[:0] if leaps_first else serials)
        for k in self._workable(run):
            if not len(X):
                anchors[k], X = anchors[k].asked(serials, workers)
        serials, fresh = serials[: len(X)], run.fresh(X)
        self = self._replace(
            screening=screening._replace(probes=probes),
            anchors=tuple(anchors),
            serial=self.serial + len(X),
            probed_at=run.spent + len(X) if len(X) else self.probed_at,
            owed=self.owed + MEANWHILE * len(X) * bool(anchors and anchors[0].has_leapt()),
        )
        if not fresh.all():
            self = self.update(_recalled(X[~fresh], serials[~fresh], run), context)
        return Proposal(X[fresh], self, **{SERIAL: serials[fresh]})

    def _spreading(self, screening: Screening, n: int, run: Run, rng: Generator) -> Proposal:
        stations = self._stations()
        if not np.array_equal(stations, self.stations):
            self = self._replace(stations=stations, spread=(), n_spread=0, version=self.version + 1)
        size = max(n, run.n_obj + 2, int(self.owed) if self.owed > run.n_obj + 8 else 2 * batch_size(n, run))
        model = ParetoSetModel(screening, stations[np.argsort(stations[:, screening.link])])
        X = model.spread(run.take(np.array(self.spread, np.intp)), size, rng)
        moved = self._replace(n_spread=self.n_spread + size, owed=0.0)
        return Proposal(X[run.fresh(X)][:size], moved, **{SERIAL: -self.version})

    def _workable(self, run: Run) -> list[int]:
        """The anchors that can finish what they are at: first those that have yet to leap, then by turns."""
        turns = sorted(
            enumerate(self.anchors),
            key=lambda pair: (pair[1].has_leapt(), pair[1].spent * pair[1].has_leapt()),
        )
        return [
            k
            for k, anchor in turns
            if any(
                d.phase != "finished" and d.probes.unasked() < _allowance(run, anchor.has_leapt())
                for d in anchor.descents
            )
        ]

    def _advanced(self, context: Context, workers: int, rng: Generator) -> tuple[Self, Screening]:
        """With every finished set of probes read, and the anchors that are due begun."""
        run, screening = context.run, self.screening
        # A probe that many later designs have overtaken may never come.
        pending = context.own(run.pending).tag(SERIAL)[
            : (run.spent - self.probed_at < 3 * workers + 4) * workers
        ]
        if screening is None:
            base = run.done[
                [int(abs(run.done.X - 0.5).max(axis=1, initial=0, where=run.levels == 0).argmin())]
            ]
            screening = Screening.at(
                base.X[0].clip(0, 1), responses(base)[0], (run.levels > 0) / run.levels.clip(1), rng
            )
        elif screening.stage != "done" and not screening.probes.awaited(pending).any():
            screening = screening.advanced(workers, rng)
        allowance = _allowance(run, True)
        begun = self.anchors or ([_first_anchor(screening)] if screening.tracks else [])
        anchors = [
            anchor._replace(descents=[d.advanced(pending, allowance, workers) for d in anchor.descents])
            for anchor in begun
        ]
        if screening.link >= 0 and len(anchors) < 3 and anchors[-1].is_under_way():
            # First the end that is further from the base. At the very end, an objective may not respond.
            link, start = screening.link, anchors[0].best()
            start[link] = 0.03 if (screening.base[link] > 0.5) == (len(anchors) == 1) else 0.97
            anchors.append(_anchor(screening, run.snap(start[None])[0]))
        return self._replace(screening=screening, anchors=tuple(anchors)), screening


def _recalled(X: Floats, serials: Ints, run: Run) -> Points:
    """The recent results of those probes that repeat a design."""
    recent = run.done[-max(2**18 // run.n_var, MOST_DESIGNS) :]
    rows = nearest(X, recent.X, 1)[:, 0]
    same = abs(run.snap(X) - recent.X[rows]).max(axis=1) < 1e-8
    return replace(recent[rows[same]], tags={SERIAL: serials[same].astype(float)})


def _allowance(run: Run, has_leapt: bool) -> float:
    """An anchor's first leap gains most, so it may take part of the reserve."""
    reserve = min(RESERVE * default_population(run.n_obj), MOST_RESERVE * run.budget)
    return run.budget - run.spent - reserve * (1 if has_leapt else 0.5)


def _anchor(screening: Screening, start: Floats) -> Anchor:
    """Each objective counts in units of its typical change. One that shows little but noise gets little weight."""
    distances, effects = screening.distances(), abs(screening.significant(screening.ends - screening.at_base))
    effects = np.where(effects[distances].any(axis=(0, 1)), effects * distances[:, None, None], effects)
    units = np.array([np.median(sizes[sizes > 0]) if sizes.any() else 1.0 for sizes in effects.T])
    touches = screening.touches & distances[:, None]
    touches[:, -1] = False
    descents = []
    for axes, objectives in blocks(touches):
        weights = objectives / np.maximum(units, 30 * screening.noise)
        noise = float(np.linalg.norm(weights * screening.noise))
        descents.append(Descent.at(start[axes], axes, screening.spacing[axes], weights, noise))
    return Anchor(start, descents)


def _first_anchor(screening: Screening) -> Anchor:
    """At the base, where the screening has paid for the origin and for part of the stencil, or all of it."""
    anchor = _anchor(screening, screening.base)
    paid = [np.vstack([screening.at_base, *screening.ends[d.axes].swapaxes(0, 1)]) for d in anchor.descents]
    pairs = zip(anchor.descents, paid, strict=True)
    return anchor._replace(descents=[d._replace(probes=d.probes.knowing(results)) for d, results in pairs])


def blocks(touches: Bools) -> list[tuple[Ints, Bools]]:
    """Groups of variables (rows) that share no objective (columns) with each other, with their objectives."""
    reach = touches.T @ touches
    for _ in range(len(reach).bit_length()):
        reach = reach @ reach
    return [(np.flatnonzero(touches @ shared), shared) for shared in np.unique(reach, axis=0) if shared.any()]
