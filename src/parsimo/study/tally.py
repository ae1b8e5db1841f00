"""Which runs belong to which design, and how far each design has come."""

import numpy as np

from parsimo.core.arrays import Bools, Ints
from parsimo.journal.record import Record

NEVER = np.iinfo(np.intp).max


class Tally:
    """The designs among the first `size` results, in the order of their ids.

    A design is complete once it has succeeded in every scenario. It has failed if it failed in a scenario in
    which it never succeeded, through no fault of a machine.
    """

    def __init__(self, record: Record, size: int) -> None:
        results, n_scenarios = record.results.view[:size], len(record.definition.scenarios)
        #: For each result: its design's place in `id`, its scenario, and whether it succeeded.
        self.id, self.place = np.unique(record.design[results["id"]], return_inverse=True)
        self.scenario: Ints = record.scenario.view[results["id"]].astype(np.intp)
        self.succeeded: Bools = results["failed"] == 0

        cell, successes = self.place * n_scenarios + self.scenario, np.flatnonzero(self.succeeded)
        covered, first = np.unique(cell[successes], return_index=True)
        self.runs = np.bincount(self.place[successes], minlength=len(self.id))
        self.complete: Bools = np.bincount(covered // n_scenarios, minlength=len(self.id)) == n_scenarios
        #: The result row at which each design was complete, and the first at which it failed.
        self.completed_at = np.where(self.complete, 0, NEVER)
        np.maximum.at(self.completed_at, covered // n_scenarios, successes[first])
        failures = np.flatnonzero(~self.succeeded & ~np.isin(cell, covered))
        failures = failures[
            [record.failures[id].kind != "machine" for id in results["id"][failures].tolist()]
        ]
        self.failed_at = np.full(len(self.id), NEVER)
        np.minimum.at(self.failed_at, self.place[failures], failures)
        self.failed: Bools = self.failed_at < NEVER
