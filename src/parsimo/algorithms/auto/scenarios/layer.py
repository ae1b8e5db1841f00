"""Decides in which scenarios each design runs, for a search that knows nothing of them.

Every design runs in the few *working* scenarios, and a transfer tells the others from these. Now and then
the best design is checked in the scenarios that bind, which corrects the transfer. Less often, and at the end,
it is completed in all. A binding scenario that the transfer fails to follow joins the working ones.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import AGAIN, SCENARIO, Algorithm, Proposal, Run
from parsimo.core.arrays import Floats, Ints
from parsimo.core.points import Points
from parsimo.operators.choosing import farthest_first, range_normalized
from parsimo.operators.pareto import first_front

from ..incumbent import fittest, inside, violation
from ..noise.strategy import FAVOURED
from .review import Review
from .sheet import Sheet, in_order
from .transfer import MOST_ANCHORS
from .view import Plan, View

#: The designs that a search wants, and the fewest with which it gets anywhere, for each variable and two more.
AMPLE, SCANT = 30, 8
#: Between two checks the search gets this many times their cost: at first, and in the last share of the budget.
PATIENCE, LATE_PATIENCE, LATE = 2.5, 1.0, 0.25
#: A scenario joins the working ones when the transfer has lately missed this share of what its pieces did.
MISFIT = 0.6
#: The share of a limit's latest surprise that is kept as a margin.
MARGIN = 1

_NONE = np.empty(0, np.intp)


class Check(NamedTuple):
    design: int
    #: The scenarios that are still to be issued, in order, and the runs that it has cost.
    due: Ints
    is_completion: bool
    cost: int = 0


class State(NamedTuple):
    plan: Plan
    #: For each scenario, the share that the transfer has lately missed.
    misfit: Floats
    search: Any = None
    #: How many designs the search has been told of, and how many had failed.
    told: int = 0
    failed: int = 0
    check: Check | None = None
    #: The runs that must have been spent before the next check, and the next completion.
    check_at: int = 0
    complete_at: int = 0


@dataclass(frozen=True)
class OverScenarios(Algorithm[State]):
    search: Algorithm[Any]

    def initial(self, run: Run, rng: Generator) -> Floats:
        return np.empty((0, run.n_var))

    def points_to_start(self, run: Run) -> int:
        return 0

    def start(self, run: Run, rng: Generator) -> State:
        assert run.scenarios
        scenarios, sheet = run.scenarios, Sheet(run.scenarios)
        working = np.sort(_spread(run, _affordable(run, AMPLE if not scenarios.is_pooled else SCANT)))
        if run.noisy and scenarios.is_pooled:
            working = np.arange(scenarios.count)
        if sheet.n_done and not len(sheet.having(working)):  # a warm start in other scenarios
            working = np.bincount(sheet.runs.scenario[sheet.runs.done]).argmax()[None]
        plan = Plan(working, np.arange(scenarios.count) if scenarios.is_pooled else working, _NONE)
        first = max(_survey_size(run), (run.n_var + 3) * len(working))
        return State(plan, np.zeros(scenarios.count), check_at=0 if len(sheet.complete) else first)

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        return _Turn(self.search, state, run, rng).propose(n)


def _affordable(run: Run, designs_per_variable: float) -> int:
    """How many scenarios every design can run in."""
    assert run.scenarios
    runs = run.scenarios.run_budget - 2 * run.scenarios.count
    return int(max(runs // (designs_per_variable * (run.n_var + 2)), 1))


def _spread(run: Run, count: int) -> Ints:
    """The scenario nearest the middle, then those farthest from all before."""
    assert run.scenarios
    points = run.scenarios.coordinates
    return farthest_first(points, count, [((points - points.mean(axis=0)) ** 2).sum(axis=1).argmin()])


def _survey_size(run: Run) -> int:
    """The first check takes every scenario, or of very many a sample."""
    assert run.scenarios
    count, spare = run.scenarios.count, run.scenarios.run_budget - run.scenarios.count
    return count if count <= spare // 5 else min(count, max(spare // 8, 1))


class _Turn:
    """One call of `propose`."""

    def __init__(self, search: Algorithm[Any], state: State, run: Run, rng: Generator) -> None:
        assert run.scenarios
        self._search, self._state, self._run, self._rng = search, state, run, rng
        self._scenarios, self._sheet, self._all = (
            run.scenarios,
            Sheet(run.scenarios),
            np.arange(run.scenarios.count),
        )
        self._spent = run.scenarios.runs_spent
        self._left = run.scenarios.run_budget - self._spent
        self._view = self._view_of(state.plan)

    def _view_of(self, plan: Plan) -> View:
        designs = int(0.7 * (self._left - self._scenarios.count)) // len(plan.working)
        return View(self._run, self._scenarios, self._sheet, plan, max(designs, 1))

    def _set(self, **fields: Any) -> None:
        self._state = self._state._replace(**fields)

    def propose(self, n: int) -> Proposal:
        for _ in range(4):
            if self._state.check is None and len(self._view.done):
                self._set(check=self._next_check())
            if (check := self._state.check) is None:
                break
            if len(check.due) and not self._is_refuted(check):
                size = max(n, check.cost // 4) if check.is_completion else len(check.due)
                self._set(check=check._replace(due=check.due[size:], cost=check.cost + len(check.due[:size])))
                return self._runs(np.full(len(check.due[:size]), check.design), check.due[:size])
            if self._sheet.is_running(check.design):
                break
            if len(backfill := self._conclude(check)):
                return self._runs(*backfill.T)
        return self._new_designs(n)

    def _runs(self, designs: Ints, scenarios: Ints) -> Proposal:
        return Proposal(
            self._scenarios.places(designs)[0], self._state, **{AGAIN: designs, SCENARIO: scenarios}
        )

    def _new_designs(self, n: int) -> Proposal:
        """As many as leave enough to complete one."""
        view, search, working, rng = self._view, self._search, self._state.plan.working, self._rng
        most = (
            (self._left - self._scenarios.count) // len(working) + 1
            if self._left >= self._scenarios.count
            else 0
        )
        if self._run.noisy and not most:
            return self._more_of_the_answer()
        n, state, proposal = -(-n // len(working)), self._state, None
        if most and state.search is None and not view.spent:
            proposal = Proposal(search.initial(view, rng))
        elif most and len(view.done) >= search.points_to_start(view):
            if state.search is None:
                own = search.start(view, rng)
            elif len(self._sheet.failed) > state.failed and len(view.done) < state.told:
                own = search.revise(state.search, view, rng)
            else:
                told = view.done[state.told :]
                own = search.update(state.search, told, view, rng) if len(told) else state.search
            proposal = search.propose(own, view, n, rng)
            own = own if proposal.state is None else proposal.state
            self._set(search=own, told=len(view.done), failed=len(self._sheet.failed))
        rows = _NONE
        if proposal is not None and len(proposal.X):
            rows = np.flatnonzero(
                np.ones(len(proposal.X)) if AGAIN in proposal.tags else view.fresh(proposal.X)
            )
        if proposal is None or not len(rows):
            proposal = Proposal(rng.random((8 * n, view.n_var)))
            rows = np.flatnonzero(view.fresh(proposal.X))[:n]
        rows = np.repeat(rows[:most], len(working))
        tags = {name: values[rows] for name, values in proposal.tags.items()}
        return Proposal(proposal.X[rows], self._state, **tags, **{SCENARIO: np.resize(working, len(rows))})

    def _more_of_the_answer(self) -> Proposal:
        """What is too little for another design repeats the latest complete one."""
        designs = np.repeat(self._sheet.complete[-1:], max(self._left, 0))
        return self._runs(designs, np.resize(self._state.plan.working, len(designs)))

    def _next_check(self) -> Check | None:
        state, sheet, count = self._state, self._sheet, self._scenarios.count
        is_closing = self._left < count + len(state.plan.working)
        if not is_closing and self._spent < min(state.check_at, state.complete_at or state.check_at):
            return None
        design, hopeful = self._favourite(), self._best_incomplete()
        is_new = design not in state.plan.anchors
        if is_closing and hopeful is None and not len(sheet.complete):
            hopeful = design
        if hopeful is not None and (is_closing or self._spent >= state.complete_at):
            due = self._by_urgency(hopeful)
            if len(due) <= self._left and (is_closing or len(due) + 1.3 * count < self._left):
                return Check(hopeful, due, True)
        if (
            not is_new
            or (self._spent < state.check_at and not is_closing)
            or self._left < (~sheet.issued(design)).sum()
        ):
            return None
        due = _spread(self._run, _survey_size(self._run))
        if len(state.plan.anchors):
            due = Review(self._view, self._scenarios, design).binding(self._slack)
        return Check(design, due[~sheet.issued(design)[due]], False)

    @property
    def _slack(self) -> float:
        return 1.0 * self._run.noisy

    def _favourite(self) -> int:
        """The best design as the search sees it. Of a front, the one that lies farthest from those checked."""
        done, anchors = self._view.done, self._state.plan.anchors
        if self._run.noisy and (done.tag(FAVOURED) == 1).any():
            return int(done.id[done.tag(FAVOURED) == 1][-1])
        if self._run.n_obj == 1:
            return int(fittest(done, self._view).id[0])
        done = done[inside(done.X)] if inside(done.X).any() else done
        is_checked = np.isin(done.id, anchors)
        front = np.flatnonzero(first_front(done.F, violation(done.G, self._view)) | is_checked)
        chosen = np.flatnonzero(is_checked[front])
        picks = farthest_first(range_normalized(done.F[front]), len(chosen) + 1, chosen)
        return int(done.id[front[picks[-1]]])

    def _anchors(self) -> Points:
        """As their own runs show them."""
        anchors, formulas, n_obj = self._state.plan.anchors, self._scenarios.formulas(), self._run.n_obj
        transfer = self._view.transfer
        values = View.highest(np.nan_to_num(formulas.pieces(transfer.X, transfer.tables)), formulas.owners)
        return Points(anchors, transfer.X, values[:, :n_obj], values[:, n_obj:])

    def _best_incomplete(self) -> int | None:
        """A checked design that would better the answer, if its other scenarios hold no surprise."""
        ids, complete = self._state.plan.anchors, self._sheet.complete
        if not len(ids) or self._run.noisy:
            return None if not len(ids) or ids[-1] in complete else int(ids[-1])
        anchors = self._anchors()
        anchors = anchors[inside(anchors.X)] if inside(anchors.X).any() else anchors
        best = anchors[first_front(anchors.F, violation(anchors.G, self._view))]
        if self._run.n_obj == 1:
            best = fittest(anchors, self._view)
        best = best[~np.isin(best.id, complete) & (best.feasible | (self._left < 2 * self._scenarios.count))]
        return int(best.id[-1]) if len(best) else None

    def _by_urgency(self, design: int) -> Ints:
        due = np.flatnonzero(~self._sheet.issued(design))
        if not len(self._state.plan.anchors):
            return due
        review = Review(self._view, self._scenarios, design)
        return due[np.argsort(-review.urgency(review.pieces)[due], kind="stable")]

    def _is_refuted(self, check: Check) -> bool:
        """Whether a completion has found a flaw, while there is still hope of another design."""
        if check.design in self._sheet.failed:
            return True
        if not check.is_completion or self._run.noisy or self._left < 1.1 * self._scenarios.count:
            return False
        design, formulas = np.array([check.design]), self._scenarios.formulas()
        pieces = formulas.pieces(self._scenarios.places(design)[0], self._sheet.outputs(design, self._all))
        return bool((pieces[0, formulas.owners >= self._run.n_obj] > 0).any())

    def _conclude(self, check: Check) -> Ints:
        """Learn from a check, and plan anew. Returns the designs and scenarios to run for new working ones."""
        state, sheet, scenarios, old = self._state, self._sheet, self._scenarios, self._state.plan
        is_late = self._left < LATE * scenarios.run_budget + scenarios.count
        patience = LATE_PATIENCE if is_late or self._run.n_obj > 1 else PATIENCE
        self._set(check=None)
        cost = 0 if check.is_completion else check.cost if len(old.anchors) else check.cost / 4
        wait = max(patience * cost, (3 if is_late else 4) * len(old.working))
        self._set(check_at=max(self._spent + int(wait), state.check_at))
        if check.is_completion or not len(old.anchors):
            wait = max(
                2 * check.cost, min(0.8 * self._spent, 0.25 * self._left) * (check.design in sheet.complete)
            )
            last_call = scenarios.run_budget - int(3.5 * scenarios.count)
            at = self._spent + (int(wait) if self._run.n_obj == 1 else 0)
            self._set(complete_at=min(at, last_call) if self._spent + 2 * scenarios.count < last_call else at)

        anchors = np.append(old.anchors[old.anchors != check.design], check.design)
        is_kept = np.isin(anchors, sheet.complete) | (np.arange(len(anchors))[::-1] < MOST_ANCHORS)
        anchors = anchors[is_kept & ~np.isin(anchors, sheet.failed)]
        plan, misfit = old._replace(anchors=anchors, known=sheet.n_done), state.misfit.copy()
        if check.design in sheet.failed:  # its neighbours are likely to fail there too
            working = np.union1d(
                old.working, sheet.runs.scenario[sheet.runs.failed & (sheet.runs.design == check.design)][:1]
            )
            misfit[np.setdiff1d(working, old.working)] = np.inf
            watched = np.union1d(old.watched, working)
        else:
            before, after = (
                Review(view, scenarios, check.design) for view in (self._view, self._view_of(plan))
            )
            binding, matters = after.binding(self._slack), after.matters().any(axis=0)
            surprise = abs(after.pieces - before.pieces) * matters
            if len(old.anchors) and check.design not in old.anchors:
                missed = after.by_scenario(surprise / (surprise + after.reach[after.owners]))
                misfit[binding] += 0.5 * (missed - misfit.clip(max=1))[binding]
                margins = np.maximum(
                    MARGIN * after.worst(surprise), 0 if old.margins is None else 0.5 * old.margins
                )
                margins[: self._run.n_obj] = margins[len(margins) - 2 * self._run.n_eq :] = 0
                plan = plan._replace(margins=margins)
            working = self._working(binding, misfit)
            watched = self._all if scenarios.is_pooled else np.union1d(working, binding)
        plan = plan._replace(working=working, watched=watched)
        backfill = self._backfill(check.design, np.setdiff1d(working, old.working))
        self._view, search = self._view_of(plan), state.search
        if search is not None and not self._run.noisy and len(self._view.done):
            is_same = np.array_equal(working, old.working)
            search = self._search.revise(search, self._view, self._rng) if is_same else None
        elif not np.array_equal(working, old.working):
            search = None
        self._set(plan=plan, misfit=misfit, search=search, told=len(self._view.done))
        return backfill

    def _working(self, binding: Ints, misfit: Floats) -> Ints:
        """The binding scenarios that the transfer cannot follow, and more of them if the budget is ample."""
        old, run = self._state.plan.working, self._run
        if self._scenarios.is_pooled:
            return self._all if run.noisy else old
        if run.noisy:
            return np.sort(binding) if len(binding) else old
        needed = np.concatenate([np.flatnonzero(np.isinf(misfit)), binding[misfit[binding] > MISFIT]])
        needed = in_order(np.concatenate([old[np.isin(old, needed)], needed]))[: _affordable(run, SCANT)]
        # A change costs the search its bearings, so those that work stay as long as there is room.
        wanted = in_order(np.concatenate([needed, old[np.isin(old, binding)], binding]))
        wanted = wanted[: max(len(needed), _affordable(run, AMPLE))]
        is_covered = np.isin(
            wanted if len(needed) or _affordable(run, AMPLE) >= len(binding) else _NONE, old
        ).all()
        return old if not len(wanted) or (is_covered and len(old) <= 2 * len(wanted)) else np.sort(wanted)

    def _backfill(self, design: int, joined: Ints) -> Ints:
        """The search goes on from the designs nearest the one that was checked, so these run in the new scenarios."""
        done, x = self._view.done, self._scenarios.places(np.array([design]))[0]
        near = done.id[np.argsort(((done.X - x) ** 2).sum(axis=1), kind="stable")[: self._run.n_var + 2]]
        runs = [(id, s) for id in near.tolist() for s in joined[~self._sheet.issued(id)[joined]].tolist()]
        return np.array(runs[: max(self._left - 2 * self._scenarios.count, 0)], np.intp).reshape(-1, 2)
