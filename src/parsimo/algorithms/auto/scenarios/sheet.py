"""The runs of a study, looked up by design and scenario."""

from functools import cached_property

import numpy as np

from parsimo.core.algorithm import ScenarioRuns
from parsimo.core.arrays import Bools, Floats, Ints


class Sheet:
    def __init__(self, scenarios: ScenarioRuns) -> None:
        self.count, self.runs = scenarios.count, scenarios.runs()
        runs, self.n_done = self.runs, int(self.runs.done.sum())
        self._cell = runs.design * self.count + runs.scenario
        #: The designs that failed in a scenario in which they never succeeded.
        flawed = runs.failed & ~np.isin(self._cell, self._cell[runs.done])
        self.failed = in_order(runs.design[flawed])

    def issued(self, design: int) -> Bools:
        """The scenarios in which it has run, or is running."""
        return np.bincount(self.runs.scenario[self.runs.design == design], minlength=self.count) > 0

    def is_running(self, design: int) -> bool:
        return bool((self.runs.design[self.runs.pending] == design).any())

    def having(self, places: Ints) -> Ints:
        """The designs that have succeeded in all these scenarios, in the order in which they got there."""
        rows = np.flatnonzero(self.runs.done & np.isin(self.runs.scenario, places))
        designs = self.runs.design[np.sort(rows[np.unique(self._cell[rows], return_index=True)[1]])]
        ids, from_end, counts = np.unique(designs[::-1], return_index=True, return_counts=True)
        kept = (counts == len(places)) & ~np.isin(ids, self.failed)
        return np.asarray(ids[kept][np.argsort(-from_end[kept])])

    @cached_property
    def complete(self) -> Ints:
        return self.having(np.arange(self.count))

    def outputs(self, ids: Ints, places: Ints, known: int | None = None) -> Floats:
        """(designs, scenarios, outputs): the mean of the first `known` successes, with NaN for gaps."""
        runs, (designs, row) = self.runs, np.unique(ids, return_inverse=True)
        column = np.full(self.count, -1)
        column[places] = np.arange(len(places))
        rows = np.flatnonzero(np.isin(runs.design, designs) & (column[runs.scenario] >= 0))
        rows = rows[rows < (self.n_done if known is None else known)]
        cells = designs.searchsorted(runs.design[rows]), column[runs.scenario[rows]]
        sums, counts = (
            np.zeros((len(designs), len(places), runs.Y.shape[1])),
            np.zeros((len(designs), len(places), 1)),
        )
        np.add.at(sums, cells, runs.Y[rows])
        np.add.at(counts, cells, 1)
        return np.asarray((sums / np.where(counts, counts, np.nan))[row])


def in_order(ids: Ints) -> Ints:
    """Each once, where it first stands."""
    return ids[np.sort(np.unique(ids, return_index=True)[1])]
