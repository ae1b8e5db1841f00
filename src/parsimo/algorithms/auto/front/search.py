"""Decides which source makes the next designs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.points import Points
from parsimo.models.warping import HUGE
from parsimo.operators.choosing import knee
from parsimo.operators.credit import Credit
from parsimo.operators.lattice import default_population
from parsimo.operators.sampling import latin_hypercube

from . import moves
from .elites import Frame, gains, representatives, select_elites
from .guided import guided, varied
from .knobs import K
from .moves import Known
from .probing import Probing
from .scarce import Outlook, expected_best
from .sheet import Sheet
from .survey import Survey

SOURCES = ("sheet", "scarce", "model", "partial", "centroid", "genetic", "local")
#: The most points that an RBF model learns from, and the most variables that it takes.
TRAINING, MODELLED_VARIABLES = 500, 60
#: Up to this budget and this many variables, Gaussian processes choose every design.
SCARCE_BUDGET, SCARCE_VARIABLES = 600, 30
#: The share of the evaluations that spreads along the front while the survey runs.
MEANWHILE = 0.08
#: Beyond this many numbers, the final population comes from the elites instead of from a copy of all points.
LARGE_RUN = 2e7


class Round(NamedTuple):
    """Designs of the survey that are under way."""

    F: Floats
    #: How many more other results may arrive before the missing ones are given up.
    patience: int


class State(NamedTuple):
    #: The ids of the elites, of the newest successes, and of those that the elites have yet to be picked from.
    elites: Ints
    recent: Ints
    unsorted: Ints
    frame: Frame
    credit: Credit
    outlook: Outlook | None = None
    survey: Survey | None = None
    round: Round | None = None
    #: The number of finished rounds. The sheet changes with it.
    rounds: int = 0
    #: How many evaluations the sources may still make before the survey's next round.
    owed: float = 0.0


@dataclass(frozen=True)
class FrontSearch(Algorithm[State]):
    def initial(self, run: Run, rng: Generator) -> Floats:
        """One design near the middle of the box, then a Latin hypercube."""
        size = 8 if _worth_surveying(run) else min(default_population(run.n_obj), run.budget // 10)
        if _is_scarce(run):
            size = min(int(K.init * run.n_var) + 2, run.budget // 3)
        X = np.vstack([rng.uniform(0.45, 0.55, run.n_var), latin_hypercube(size - 1, run.n_var, rng)])
        return X[: max(size - len(run.done), 0)]

    def start(self, run: Run, rng: Generator) -> State:
        elites, frame = select_elites(run.done)
        return State(
            elites.id, run.done.id[-TRAINING:].copy(), np.arange(0), frame, Credit.even(len(SOURCES))
        )

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        if state.round is not None:
            F, mine = state.round.F.copy(), told.tag("round") == state.rounds
            F[told.tag("row")[mine].astype(np.intp)] = told.F[mine].clip(-HUGE, HUGE)
            state = state._replace(round=Round(F, state.round.patience - len(told)))
        return state._replace(
            recent=np.append(state.recent, told.id[np.isnan(told.tag("round"))])[-TRAINING:],
            unsorted=np.append(state.unsorted, told.id),
        )

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        if state.survey is None and _worth_surveying(run):
            state = state._replace(survey=_new_survey(state, run))
        if len(state.unsorted) > TRAINING:
            state = _sorted(state, run)[0]
        while state.survey is not None and state.owed < max(n, 12):
            if state.round is not None:
                if state.round.patience > 0 and (run.pending.tag("round") == state.rounds).any():
                    break
                survey = state.survey.read(state.round.F, run)
                state = state._replace(survey=survey, round=None, rounds=state.rounds + 1)
            assert state.survey is not None
            planned = state.survey.plan(run, n + len(run.pending), rng)
            if planned is None:
                break
            survey, X = planned
            waiting = Round(np.full((len(X), run.n_obj), np.nan), 4 * (len(X) + len(run.pending)) + 20)
            owed = state.owed + MEANWHILE * len(X) * bool(survey.anchors and survey.anchors[0].has_leapt())
            state = state._replace(survey=survey, round=waiting, owed=owed)
            if run.fresh(X).any():
                return Proposal(X, state, round=state.rounds, row=np.arange(len(X)))
        return _spread(state, run, n, rng)

    def final_population(self, state: State, run: Run) -> Points | None:
        small = (run.spent + len(state.recent)) * run.n_var < LARGE_RUN
        points = run.done if small else _sorted(state, run)[1]
        feasible = np.flatnonzero(points.feasible)
        if not len(feasible):
            return select_elites(points)[0]
        F = points.F[feasible]
        return points[feasible[np.sort(representatives(F, Frame.of(F)))]]


def _is_scarce(run: Run) -> bool:
    return run.budget <= SCARCE_BUDGET and run.n_var <= SCARCE_VARIABLES


def _worth_surveying(run: Run) -> bool:
    return run.n_var > 1 and not _is_scarce(run) and run.budget >= max(3 * run.n_var / run.n_obj, 100)


def _new_survey(state: State, run: Run) -> Survey:
    """Its base is the first design, near the middle, or else the knee of what there is."""
    base = run.done[:1]
    if abs(base.X - 0.5).max(initial=0, where=run.levels == 0) > 0.05 or len(run.done) > run.spent:
        elites = _sorted(state, run)[1]
        base = elites[[knee(elites.F)]]
    spacing = (run.levels > 0) / run.levels.clip(1)
    return Survey(Probing.at(base.X[0].clip(0, 1), base.F[0].clip(-HUGE, HUGE), spacing), [])


def _sorted(state: State, run: Run) -> tuple[State, Points]:
    """Pick the elites anew, and reward the sources for what their designs have gained."""
    elites = run.take(state.elites)
    if not len(state.unsorted):
        return state, elites
    new = run.take(state.unsorted)
    source = new.tag("source", default=len(SOURCES)).astype(np.intp)
    credit = state.credit.rewarded(
        np.bincount(source, gains(elites, new, state.frame), len(SOURCES) + 1)[:-1]
    )
    elites, frame = select_elites(elites + new)
    return state._replace(elites=elites.id, unsorted=np.arange(0), frame=frame, credit=credit), elites


def _spread(state: State, run: Run, n: int, rng: Generator) -> Proposal:
    state, elites = _sorted(state, run)
    sheet = state.survey.sheet() if state.survey else None
    if sheet is not None and (state.round is not None or state.owed >= max(n, 12)):
        # The sheet is about to change, so a model of it would not pay.
        X = sheet.place(_scattered(sheet, elites, max(n, int(state.owed)), rng))
        return Proposal(X, state._replace(owed=0.0))

    newest = state.recent[~np.isin(state.recent, elites.id)][::-1][: max(TRAINING - len(elites), 200)]
    known = Known(elites, state.frame, elites + run.take(newest))
    source = state.credit.next_source(_available(known, sheet, run))
    size = default_population(run.n_obj)
    batch = max(n, int(np.clip(run.budget / 45, 1, 2 * size)))
    match SOURCES[source]:
        case "sheet":
            assert sheet is not None
            X = _along(sheet, known, state.rounds, batch, rng)
        case "scarce":
            batch = (
                max(n, min(1 + len(known.points) // K.div, batch)) if _is_scarce(run) else max(n, batch // 2)
            )
            outlook, X = expected_best(state.outlook or Outlook.first(run), known, batch, run, rng)
            state = state._replace(outlook=outlook)
        case "model":
            X = guided(known.points.X.clip(0, 1), known.points, known.frame, rng)
        case name:
            batch = max(n, batch // 2)
            X = getattr(moves, name)(known, batch, run, rng)
    X = X[run.fresh(X)][:batch]
    state = state._replace(
        credit=state.credit.charged(source, max(len(X), batch // 2, 1), memory=8 * batch + 4 * size)
    )
    return Proposal(X, state, source=source, sheet=state.rounds if SOURCES[source] == "sheet" else np.nan)


def _available(known: Known, sheet: Sheet | None, run: Run) -> Bools:
    if _is_scarce(run):
        return np.array(SOURCES) == "scarce"
    modelled = run.n_var <= MODELLED_VARIABLES and len(known.points) > run.n_var + 2
    when = {
        "sheet": sheet is not None,
        "scarce": run.n_var <= SCARCE_VARIABLES and run.n_con > 0,
        "model": modelled,
        "partial": modelled and run.n_con > 0,
        "centroid": run.n_var > 30,
    }
    return np.array([when.get(name, True) for name in SOURCES])


def _along(sheet: Sheet, known: Known, version: int, n: int, rng: Generator) -> Floats:
    points = known.points[known.points.tag("sheet") == version]
    if len(points) < min(3 * len(sheet.axes) + 5, n):
        return sheet.place(_scattered(sheet, known.elites, n, rng))
    return sheet.place(guided(sheet.locate(points.X), points, Frame.of(points.F), rng))


def _scattered(sheet: Sheet, elites: Points, n: int, rng: Generator) -> Floats:
    """Variations of the elites' places, and a design that overlaps the bounds, where a front's edges often lie."""
    anywhere = 1.2 * latin_hypercube(n // 3, len(sheet.axes), rng) - 0.1
    return np.vstack([anywhere, varied(sheet.locate(elites.X), n - len(anywhere), rng)]).clip(0, 1)
