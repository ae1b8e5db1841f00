"""In which scenarios every design runs: at first, and after each check."""

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats, Ints

from .sheet import in_order
from .situation import Situation
from .transfer import MOST_ANCHORS
from .view import Plan, highest

#: For each variable and two more: the designs that a search would like, can do with, and cannot do without.
AMPLE, ENOUGH, SCANT = 24, 9, 5
#: A scenario joins the working ones when the transfer has lately missed this share of what its pieces did.
MISFIT = 0.45
#: With noise, one run cannot vouch for a limit that is within this many standard deviations.
NEAR = 3.5
#: The search sees the scenarios that have bound before, up to this many.
MOST_WATCHED = 16


def first_plan(run: Run) -> Plan:
    """Scenarios spread as widely as the budget allows, or those in which earlier designs ran."""
    none = np.empty(0, np.intp)
    now = Situation(run, Plan(none, none, none, np.empty(0)))
    sheet, is_pooled = now.sheet, now.scenarios.is_pooled
    working = now.spread(
        now.count if is_pooled and run.noisy else now.affordable(ENOUGH if is_pooled else AMPLE)
    )
    working = working if len(working) > 2 or len(working) == now.count else working[:1]
    runs = np.bincount(sheet.runs.scenario[sheet.runs.done], minlength=now.count)
    if runs[working].min() < runs.max() / 2:
        working = np.flatnonzero(runs >= 0.8 * runs.max())[: len(working)]
    working, anchors = np.sort(working), sheet.complete[-MOST_ANCHORS:]
    return Plan(
        working, np.arange(now.count) if is_pooled else working, anchors, np.zeros(now.count), sheet.n_done
    )


def replanned(now: Situation, design: int, is_stuck: bool) -> Plan:
    """With what the runs of this design have shown. A search that `is_stuck` has had all that the transfer gives."""
    old, sheet = now.plan, now.sheet
    anchors = np.append(old.anchors[old.anchors != design], design)
    is_kept = np.isin(anchors, sheet.complete[-MOST_ANCHORS:]) | (
        np.arange(len(anchors))[::-1] < MOST_ANCHORS
    )
    anchors = anchors[is_kept & ~np.isin(anchors, sheet.failed)]
    plan = old._replace(anchors=anchors, known=sheet.n_done, misfit=old.misfit.copy())
    if design in sheet.failed:  # its neighbours are likely to fail there too
        fragile = sheet.runs.scenario[sheet.runs.failed & (sheet.runs.design == design)][:1]
        plan.misfit[fragile] = np.inf
        return plan._replace(
            working=np.union1d(old.working, fragile), watched=np.union1d(old.watched, fragile)
        )

    after, n_obj = now.under(plan).review(design), now.run.n_obj
    binding, margins = after.binding(), old.margins
    if now.run.noisy:
        noise = _noise(now)
        binding = np.union1d(binding, np.flatnonzero(after.within(NEAR * noise)))
        # Few designs get completed, so each must be surer than one of many need be.
        margins = noise / np.sqrt(now.spent / len(old.working) / 3 + 1) * (len(binding) < now.count)
    elif len(old.anchors):
        surprise = abs(after.pieces - now.review(design).pieces) * after.matters.any(axis=0)
        is_new = design not in old.anchors
        margins = np.maximum(
            after.worst(surprise), 0 if margins is None else margins * (0.5 if is_new else 1)
        )
        missed = after.by_scenario(surprise / (surprise + after.reach[after.owners])).clip(0)
        followed = np.setdiff1d(binding, old.working)
        plan.misfit[followed] += 0.5 * is_new * (missed - old.misfit.clip(max=1))[followed]
        plan.misfit[binding] = plan.misfit[binding].clip(1.0 * is_stuck)
    if margins is not None:
        margins[:n_obj] = margins[len(margins) - 2 * now.run.n_eq :] = 0
    working = _working(now, binding, plan.misfit, after.urgency())
    earlier = old.watched[np.argsort(-after.urgency()[old.watched], kind="stable")][:MOST_WATCHED]
    watched = (
        old.watched if now.scenarios.is_pooled else np.unique(np.concatenate([working, binding, earlier]))
    )
    return plan._replace(working=working, watched=watched, margins=margins)


def _noise(now: Situation) -> Floats:
    """The standard deviation of one run, for each column of [F, G], by the repeats so far."""
    runs, formulas = now.sheet.runs, now.scenarios.formulas(now.plan.working[:1], split=False)
    rows = np.lexsort([runs.design[runs.done], runs.scenario[runs.done]])
    values = highest(
        formulas.pieces(now.scenarios.places(runs.design[rows])[0], runs.Y[rows, None]), formulas.owners
    )
    steps = np.nan_to_num(np.diff(values, axis=0))
    repeats = (np.diff(runs.design[rows]) == 0) & (np.diff(runs.scenario[rows]) == 0)
    return np.asarray(np.sqrt((steps[repeats] ** 2).sum(axis=0) / 2 / max(repeats.sum(), 1)))


def _working(now: Situation, binding: Ints, misfit: Floats, urgency: Floats) -> Ints:
    """All that bind if the budget allows, or else those that the transfer cannot follow."""
    old, room = now.plan.working, now.affordable(ENOUGH)
    if now.scenarios.is_pooled:
        return np.arange(now.count) if now.run.noisy else old
    needed = binding
    is_misled = (misfit[np.union1d(binding, old)] > MISFIT).any()
    if len(binding) > (room if is_misled else now.affordable(AMPLE)) and not now.run.noisy:
        needed = binding[misfit[binding] > MISFIT]
        needed = in_order(np.concatenate([needed[np.isin(needed, old)], needed]))[: now.affordable(SCANT)]
    needed = np.union1d(needed, np.flatnonzero(np.isinf(misfit)))
    if not len(needed) or (np.isin(needed, old).all() and len(now.plan.anchors)):
        return old  # a change would cost the search its bearings
    # Those that have bound stay while there is room, or the search would go back to where they break.
    kept = old[~np.isin(old, needed)] if len(now.plan.anchors) and not now.run.noisy else old[:0]
    return np.union1d(needed, kept[np.argsort(-urgency[kept])][: max(room - len(needed), 0)])


def backfill(now: Situation, design: int, working: Ints) -> Ints:
    """The search goes on from the designs nearest the checked one, so these run in new working scenarios."""
    done, joined = now.view.done, np.setdiff1d(working, now.plan.working)
    near = done.id[
        np.argsort(((done.X - now.place(design)) ** 2).sum(axis=1), kind="stable")[: now.run.n_var + 2]
    ]
    runs = [
        (id, s)
        for id in near.tolist() * bool(len(joined))
        for s in joined[~now.sheet.issued(id)[joined]].tolist()
    ]
    return np.array(runs[: max(now.left - now.count - len(working), 0)], np.intp).reshape(-1, 2)
