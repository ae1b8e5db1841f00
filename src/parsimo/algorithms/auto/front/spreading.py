"""Spreads designs along the front, from whichever source has lately gained most for its evaluations."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.points import Points
from parsimo.operators.credit import Credit
from parsimo.operators.lattice import default_population
from parsimo.operators.sampling import latin_hypercube

from . import moves
from .elites import Frame, gains, select_elites
from .guided import guided, varied
from .moves import Known
from .scarce import Outlook, expected_best
from .sheet import Sheet

MOVES = {"partial": moves.partial, "centroid": moves.centroid, "genetic": moves.genetic, "local": moves.local}
SOURCES = ("sheet", "scarce", "model", *MOVES)
#: The most points that the models draw on.
TRAINING = 500
#: The most variables for Gaussian processes and for an RBF model.
SCARCE_VARIABLES, MODELLED_VARIABLES = 40, 80
#: The budget is spent in about this many batches.
BATCHES = 45
#: Gaussian processes choose one more design at a time for each this many points that they know.
POINTS_A_DESIGN = 30


class Batch(NamedTuple):
    X: Floats
    tags: dict[str, float]


class Spreading(NamedTuple):
    #: The ids of the elites, of the newest successes, and of those that the elites have yet to be picked from.
    elites: Ints
    recent: Ints
    unsorted: Ints
    frame: Frame
    credit: Credit
    outlook: Outlook | None = None

    @classmethod
    def of(cls, points: Points) -> "Spreading":
        elites, frame = select_elites(points)
        return cls(elites.id, points.id[-TRAINING:].copy(), np.arange(0), frame, Credit.even(len(SOURCES)))

    def told(self, ids: Ints, for_models: Bools, run: Run) -> "Spreading":
        recent = np.append(self.recent, ids[for_models])[-TRAINING:]
        spreading = self._replace(recent=recent, unsorted=np.append(self.unsorted, ids))
        return spreading.sorted(run)[0] if len(spreading.unsorted) > TRAINING else spreading

    def sorted(self, run: Run) -> tuple["Spreading", Points]:
        """Pick the elites anew, and reward the sources for what their designs have gained."""
        elites = run.take(self.elites)
        if not len(self.unsorted):
            return self, elites
        new = run.take(self.unsorted)
        source = new.tag("source", default=len(SOURCES)).astype(np.intp)
        earned = np.bincount(source, gains(elites, new, self.frame), len(SOURCES) + 1)[:-1]
        elites, frame = select_elites(elites + new)
        credit = self.credit.rewarded(earned.astype(float))
        return self._replace(elites=elites.id, unsorted=np.arange(0), frame=frame, credit=credit), elites

    def batch(
        self, sheet: Sheet | None, scarce: bool, n: int, run: Run, rng: Generator
    ) -> tuple["Spreading", Batch]:
        """Designs for `n` workers, or more. While data is `scarce`, Gaussian processes choose them all."""
        spreading, elites = self.sorted(run)
        population = default_population(run.n_obj)
        lacking = min(population, run.budget // 10) - len(self.recent) - len(run.pending)
        if sheet is None and not scarce and lacking > 0:  # evolution needs a varied population to start from
            return spreading, Batch(latin_hypercube(max(n, lacking), run.n_var, rng), {})
        usual = int(np.clip(run.budget / BATCHES, 4, 2 * population))
        source = "scarce" if scarce else SOURCES[spreading.credit.next_source(self._available(sheet, run))]
        known, tags = spreading._known(elites, source, run), {"source": float(SOURCES.index(source))}
        size = max(n, usual if source in ("sheet", "model") else usual // 2)
        if source == "sheet" and sheet is not None:
            X, tags["sheet"] = _along(sheet, known, size, rng), sheet.version
        elif source == "scarce":
            size = max(n, min(1 + len(known.points) // POINTS_A_DESIGN, usual))
            outlook, X = expected_best(self.outlook or Outlook.first(run), known, size, run, rng)
            spreading = spreading._replace(outlook=outlook)
        elif source == "model":
            X = guided(known.points.X.clip(0, 1), known.points, known.frame, rng)
        else:
            X = MOVES[source](known, size, run, rng)
        X = X[run.fresh(X)][:size]
        # A source that has run dry is charged all the same, or it would be asked for ever.
        credit = spreading.credit.charged(SOURCES.index(source), max(len(X), size // 2, 1), 20 * usual)
        return spreading._replace(credit=credit), Batch(X, tags)

    def _known(self, elites: Points, source: str, run: Run) -> Known:
        if source in ("centroid", "genetic", "local"):
            return Known(elites, self.frame, elites)
        newest = self.recent[~np.isin(self.recent, elites.id)][::-1][: max(TRAINING - len(elites), 200)]
        return Known(elites, self.frame, elites + run.take(newest))

    def _available(self, sheet: Sheet | None, run: Run) -> Bools:
        modelled = run.n_var <= MODELLED_VARIABLES and len(self.recent) > run.n_var + 2
        conditions = {
            "sheet": sheet is not None,
            "scarce": run.n_var <= SCARCE_VARIABLES and run.n_con > 0,
            "model": modelled,
            "partial": modelled and run.n_con > 0,
            "centroid": run.n_var > SCARCE_VARIABLES,
        }
        return np.array([conditions.get(name, True) for name in SOURCES])


def _along(sheet: Sheet, known: Known, n: int, rng: Generator) -> Floats:
    points = known.points[known.points.tag("sheet") == sheet.version]
    if len(points) < min(3 * len(sheet.axes) + 5, n):
        return np.vstack([sheet.place(sheet.corners), scattered(sheet, known.elites, n, rng)])
    return sheet.place(guided(sheet.locate(points.X), points, Frame.of(points.F), rng))


def scattered(sheet: Sheet, elites: Points, n: int, rng: Generator) -> Floats:
    """Designs on the sheet near the elites' places, and anywhere up to its edges."""
    anywhere = 1.2 * latin_hypercube(n // 3, len(sheet.axes), rng) - 0.1
    return sheet.place(
        np.vstack([anywhere, varied(sheet.locate(elites.X), n - len(anywhere), rng)]).clip(0, 1)
    )
