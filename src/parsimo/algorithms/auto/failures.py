"""Keeps every move away from where designs fail."""

from functools import cached_property
from typing import Any

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Bools, Floats
from parsimo.models.gaussian_process import GaussianProcess, first_settings

from .evidence import Evidence, features

MOST_POINTS = 120
LEAST_CAUTION = 0.8


def caution(run: Run) -> float:
    """By how many standard deviations a design must be on the safe side. It grows with the recent failures."""
    window = min(40 + 2 * run.n_var, max(run.spent - run.n_var, 1))
    latest = max(run.done.id.max(), run.failed.id.max(initial=0))
    share = np.count_nonzero(run.failed.id > latest - window) / (window + 10)
    return float(min(LEAST_CAUTION + 10 * share, 5))


class Cautious:
    """A `Run` whose `fresh` also refuses the designs that look likelier to fail than `centre`, and too likely."""

    def __init__(self, run: Run, centre: Floats) -> None:
        self._run, self._centre = run, centre

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    def fresh(self, X: Floats) -> Bools:
        mean, deviation = self._model.predict(features(np.vstack([self._centre, X]), self._run))
        risk = (mean + (caution(self._run) - LEAST_CAUTION) * deviation)[:, 0]
        return self._run.fresh(X) & (risk[1:] <= max(risk[0], 0))

    @cached_property
    def _model(self) -> GaussianProcess:
        run = self._run
        evidence = Evidence.recent(run).near(self._centre, MOST_POINTS)
        X, origin = features(evidence.X, run), features(self._centre, run)
        return GaussianProcess(X, evidence.Y[:, -1:], first_settings(X.shape[1], 1), origin, labels=[0])
