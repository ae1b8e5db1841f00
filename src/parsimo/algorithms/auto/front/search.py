"""Decides when the survey has its turn, and when designs are spread along the front."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Algorithm, Proposal, Run
from parsimo.core.arrays import Floats
from parsimo.core.points import Points
from parsimo.operators.sampling import latin_hypercube

from .elites import Frame, representatives, select_elites
from .spreading import SCARCE_VARIABLES, Spreading, scattered
from .survey import Survey, responses

#: Up to this budget, Gaussian processes choose every design, unless the problem proves rugged.
SCARCE_BUDGET = 600
#: With a larger budget and limits, they choose this many, so that the survey starts from a feasible design.
OPENING = 200
#: A small budget pays for a survey from this many evaluations a variable.
SURVEY_SWEEPS = 20
#: While the survey runs, this many designs for each of its own keep a front in place, in batches of this size.
MEANWHILE, MEANWHILE_BATCH = 0.08, 12
#: Beyond this many numbers, the final population comes from the elites instead of from a copy of all points.
LARGE_RUN = 2e7


class Round(NamedTuple):
    """The survey's designs that are under way."""

    #: NaN until a result arrives.
    responses: Floats
    #: How many more results may arrive before the missing ones are given up.
    patience: int


class State(NamedTuple):
    spreading: Spreading
    survey: Survey | None = None
    round: Round | None = None
    #: How many designs are due for the front before the survey's next round.
    owed: float = 0.0


@dataclass(frozen=True)
class FrontSearch(Algorithm[State]):
    """Learns a problem's structure where the budget pays for that, and spreads along its front with models."""

    def initial(self, run: Run, rng: Generator) -> Floats:
        """One design near the middle of the box, then a Latin hypercube."""
        size = min(run.n_var // 2 + 2, run.budget // 3) if _is_scarce(run) else 8
        X = np.vstack([rng.uniform(0.45, 0.55, run.n_var), latin_hypercube(size - 1, run.n_var, rng)])
        return X[: max(size - len(run.done), 0)]

    def points_to_start(self, run: Run) -> int:
        return 3

    def start(self, run: Run, rng: Generator) -> State:
        return State(Spreading.of(run.done))

    def update(self, state: State, told: Points, run: Run, rng: Generator) -> State:
        for_models = np.isnan(told.tag("round"))
        if state.survey is not None and state.round is not None:
            results, mine = state.round.responses.copy(), told.tag("round") == state.survey.rounds
            results[told.tag("row")[mine].astype(np.intp)] = responses(told[mine])
            for_models |= state.survey.probing.stage in ("ripple", "singles")
            state = state._replace(round=Round(results, state.round.patience - len(told)))
        return state._replace(spreading=state.spreading.told(told.id, for_models, run))

    def propose(self, state: State, run: Run, n: int, rng: Generator) -> Proposal:
        survey, waiting, owed = state.survey, state.round, state.owed
        outgrown = survey is not None and survey.probing.stage == "smooth" and not _is_scarce(run)
        if (survey is None or outgrown) and _worth_surveying(run):
            survey = Survey.begin(state.spreading.sorted(run)[1], run, only_if_rugged=_is_scarce(run))

        while survey is not None and owed < max(n, MEANWHILE_BATCH):
            if waiting is not None:
                if waiting.patience > 0 and (run.pending.tag("round") == survey.rounds).any():
                    break
                survey, waiting = survey.read(waiting.responses, run), None
            workers = n + len(run.pending)
            planned = survey.plan(run, workers, rng)
            if planned is None:
                break
            survey, X = planned
            waiting = Round(np.full((len(X), run.n_obj + 1), np.nan), len(X) + 3 * workers + 4)
            owed += MEANWHILE * len(X) * survey.has_gained()
            if run.fresh(X).any():
                state = State(state.spreading, survey, waiting, owed)
                return Proposal(X, state, round=survey.rounds, row=np.arange(len(X)))

        sheet = survey.sheet() if survey else None
        if sheet is not None and (waiting is not None or owed >= max(n, MEANWHILE_BATCH)):
            # The sheet is about to change, so a model of it would not pay.
            spreading, elites = state.spreading.sorted(run)
            return Proposal(
                scattered(sheet, elites, max(n, int(owed)), rng), State(spreading, survey, waiting)
            )
        spreading, batch = state.spreading.batch(sheet, sheet is None and _is_scarce(run), n, run, rng)
        return Proposal(batch.X, State(spreading, survey, waiting), **batch.tags)

    def final_population(self, state: State, run: Run) -> Points | None:
        points = run.done if run.spent * run.n_var < LARGE_RUN else state.spreading.sorted(run)[1]
        feasible = np.flatnonzero(points.feasible)
        if not len(feasible):
            return select_elites(points)[0]
        F = points.F[feasible]
        return points[feasible[np.sort(representatives(F, Frame.of(F)))]]


def _is_scarce(run: Run) -> bool:
    opening = run.n_con > 0 and run.spent < OPENING
    return run.n_var <= SCARCE_VARIABLES and (run.budget <= SCARCE_BUDGET or opening)


def _worth_surveying(run: Run) -> bool:
    if _is_scarce(run):
        return run.n_var > 1 and not run.n_con and run.budget >= max(SURVEY_SWEEPS * run.n_var, 150)
    # At best the variables fall into one block for each objective, and a few sweeps of a block are needed.
    return run.n_var > 1 and run.budget >= max(4.5 * run.n_var / run.n_obj, 100)
