"""Minimizes the distance variables once for the whole front, then spreads designs by the position variables."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.models.distances import nearest
from parsimo.operators.lattice import default_population

from ..strategy import Context
from .anchors import Anchor, anchor_at, first_anchor
from .evolution import batch_size
from .pareto_set import VERSION, ParetoSetModel
from .probes import SERIAL, responses
from .screening import MANY_VARIABLES, Screening

#: Probes are fully promising if the rest of the budget would pay for them this many times.
AFFORDABLE = 4.0
#: About what it costs, beyond two probes for each variable, before any of them pays.
OVERHEAD = 60
#: Work that promises less than this would never be finished. Probes that promise more than URGENT go first.
FUTILE, URGENT = 0.05, 0.25
#: Descents leave this many populations for spreading, but at most this share of the budget.
RESERVE, MOST_RESERVE = 5, 0.25
#: While anchors descend, this many designs for each probe keep a front in place.
MEANWHILE = 0.05
#: The most probes in a proposal, which bounds the memory that it takes.
MOST_PROBES = 256


class Decomposition(NamedTuple):
    screening: Screening | None = None
    anchors: tuple[Anchor, ...] = ()
    pareto_set: ParetoSetModel = ParetoSetModel()
    #: The number of probes so far, and `run.spent` after the latest.
    serial: int = 0
    probed_at: int = 0
    #: The designs that are due for spreading.
    owed: float = 0.0

    def applies(self, context: Context) -> bool:
        return context.run.n_var > 1 and self.promise(context) > 0

    def promise(self, context: Context) -> float:
        return max(self._probing_promise(context), self._spreading_promise(context))

    def _probing_promise(self, context: Context) -> float:
        run, screening = context.run, self.screening
        if screening is None or not (screening.tracks or screening.stage == "done"):
            unprobed = run.n_var - (0 if screening is None else screening.probed.sum())
            cost = 2 * unprobed / (run.n_obj if run.n_var > MANY_VARIABLES else 1) + OVERHEAD
        elif workable := self._workable(run):
            # Further anchors will be as hard as the first.
            cost = max(filter(np.isfinite, (self.anchors[k].cost() for k in (0, *workable))))
        else:
            return screening.plausibility() * (screening.stage != "done")
        times = context.left / cost
        worth = min(times / AFFORDABLE, 1) ** 3 * (1 if screening is None else screening.plausibility())
        worth = max(worth, _last_resort(run) * (1 if self.anchors else np.clip(times - 1, 0, 1)))
        return float(worth * (worth > FUTILE))

    def _spreading_promise(self, context: Context) -> float:
        """A trial for new stations. After that, it goes by their share of the elites, and fades."""
        run, elites = context.run, context.elites
        if self.screening is None or not len((model := self._model(self.screening)).stations):
            return 0.0
        worth = self.screening.plausibility()
        if not all(descent.phase == "finished" for descent in self.anchors[0].descents):
            worth *= URGENT  # its front may be far from the true one
        worth = max(worth, _last_resort(run))
        if model.asked > _trial(run):
            enough = min(2 * default_population(run.n_obj), run.budget / 10)
            share = np.isin(elites.id[elites.feasible], model.ids).sum() / min(
                len(elites), len(model.ids) or 1
            )
            worth *= (share > 0.3) * share**2 / (1 + (model.asked / enough) ** 2)
        return float(worth)

    def _model(self, screening: Screening) -> ParetoSetModel:
        stations = [anchor.best() for anchor in self.anchors if anchor.has_leapt()]
        return self.pareto_set.through(np.array(sorted(stations, key=lambda x: x[screening.link])))

    def update(self, told: Points, context: Context) -> Self:
        screening = self.screening and self.screening._replace(probes=self.screening.probes.told(told))
        anchors = tuple(
            anchor._replace(descents=[d._replace(probes=d.probes.told(told)) for d in anchor.descents])
            for anchor in self.anchors
        )
        return self._replace(screening=screening, anchors=anchors, pareto_set=self.pareto_set.told(told))

    def propose(self, n: int, context: Context, rng: Generator) -> Proposal:
        run = context.run
        self, screening = self._advanced(context, n + len(run.pending), rng)
        model, probing = self._model(screening), self._probing_promise(context)
        due = len(model.stations) and self.owed > _trial(run)
        # Once a trial has paid, the rest of the screening makes the model better.
        unrefined = screening.stage != "done" and model.asked > _trial(run)
        if not due and (
            unrefined or not len(model.stations) or probing > min(URGENT, self._spreading_promise(context))
        ):
            return self._probing(screening, n, context)
        size = max(n, int(self.owed) if due else 2 * batch_size(n, run) if model.asked else _trial(run) + 1)
        X = model.designs(screening, size, run, rng)
        moved = self._replace(pareto_set=model._replace(asked=model.asked + size), owed=0.0)
        return Proposal(X, moved, **{VERSION: model.version})

    def _probing(self, screening: Screening, n: int, context: Context) -> Proposal:
        run, anchors, workable = context.run, list(self.anchors), self._workable(context.run)
        serials = (
            self.serial + 1 + np.arange(min(max(2 * batch_size(n, run), run.n_var // 4, 6), MOST_PROBES))
        )
        # The first leap shows whether the rest of the screening is worth its cost.
        leaps_first = 0 in workable and not anchors[0].is_under_way()
        probes, X = screening.probes.asked(screening.base, serials[:0] if leaps_first else serials)
        for k in workable:
            if not len(X):
                anchors[k], X = anchors[k].asked(serials, n + len(run.pending))
        serials, fresh = serials[: len(X)], run.fresh(X)
        self = self._replace(
            screening=screening._replace(probes=probes),
            anchors=tuple(anchors),
            serial=self.serial + len(X),
            probed_at=run.spent + len(X) if len(X) else self.probed_at,
            owed=self.owed + MEANWHILE * len(X) * any(anchor.has_leapt() for anchor in anchors),
        )
        if not fresh.all():
            self = self.update(_recalled(X[~fresh], serials[~fresh], run), context)
        return Proposal(X[fresh], self, **{SERIAL: serials[fresh]})

    def _workable(self, run: Run) -> list[int]:
        """The anchors that can finish what they are at: first those that have yet to leap, then by turns."""
        workable = [
            k for k, anchor in enumerate(self.anchors) if anchor.fits(_allowance(run, anchor.has_leapt()))
        ]
        return sorted(workable, key=lambda k: self.anchors[k].spent * self.anchors[k].has_leapt())

    def _advanced(self, context: Context, workers: int, rng: Generator) -> tuple[Self, Screening]:
        """With every finished set of probes read, and the anchors that are due begun."""
        run, screening = context.run, self.screening
        # A probe that many later designs have overtaken may never come.
        overtaken = run.spent - self.probed_at > 3 * workers + 3
        pending = np.empty(0) if overtaken else context.own(run.pending).tag(SERIAL)
        if screening is None:
            offsets = abs(run.done.X - 0.5).max(axis=1, initial=0, where=run.levels == 0)
            base, spacing = run.done[[int(offsets.argmin())]], (run.levels > 0) / run.levels.clip(1)
            screening = Screening.at(base.X[0].clip(0, 1), responses(base)[0], spacing, rng)
        elif screening.stage != "done" and not screening.probes.awaited(pending).any():
            screening = screening.advanced(workers, rng)
        allowance = _allowance(run, True)
        begun = self.anchors or ([first_anchor(screening)] if screening.tracks else [])
        anchors = [
            anchor._replace(descents=[d.advanced(pending, allowance, workers) for d in anchor.descents])
            for anchor in begun
        ]
        if screening.link >= 0 and len(anchors) < 3 and anchors[-1].is_under_way():
            # First the end that is further from the base. At the very end, an objective may not respond.
            link, start = screening.link, anchors[0].best()
            start[link] = 0.03 if (screening.base[link] > 0.5) == (len(anchors) == 1) else 0.97
            anchors.append(anchor_at(screening, run.snap(start[None])[0]))
        return self._replace(screening=screening, anchors=tuple(anchors)), screening


def _recalled(X: Floats, serials: Ints, run: Run) -> Points:
    """The recent results of those probes that repeat a design."""
    recent = run.done[-max(2**18 // run.n_var, MOST_PROBES) :]
    rows = nearest(X, recent.X, 1)[:, 0]
    same = abs(run.snap(X) - recent.X[rows]).max(axis=1) < 1e-8
    return replace(recent[rows[same]], tags={SERIAL: serials[same].astype(float)})


def _allowance(run: Run, has_leapt: bool) -> float:
    """An anchor's first leap gains most, so it may take part of the reserve."""
    reserve = min(RESERVE * default_population(run.n_obj), MOST_RESERVE * run.budget)
    return run.budget - run.spent - reserve * (1 if has_leapt else 0.5)


def _last_resort(run: Run) -> float:
    """With very many variables nothing else gets as far, even where the structure is poor."""
    return (run.n_var / (run.n_var + 100)) ** 2


def _trial(run: Run) -> int:
    """About the designs that it takes to show what some stations are worth."""
    return 3 * run.n_obj + 2
