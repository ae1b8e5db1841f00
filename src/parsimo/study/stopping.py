"""When a run should end before its budget does."""

import time
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.errors import InputError, seconds, whole_number
from parsimo.journal.record import Origin, Record

from .designs import Designs


class Standing:
    """The best so far, kept up to date at the cost of the new results alone."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._seen = 0
        self.violation = np.inf
        #: The least feasible value of each objective, minimized.
        self.ideal = np.full(len(record.definition.objectives), np.inf)

    def catch_up(self) -> Designs:
        """Take in the new results, and return them."""
        new = Designs(self._record, np.arange(self._seen, len(self._record.results)))
        self._seen += len(new)
        self.violation = new.violation[new.eligible].min(initial=self.violation)
        self.ideal = np.minimum(self.ideal, new.minimized[new.feasible].min(axis=0, initial=np.inf))
        return new


class Stopping:
    """The user's rules for an early end. They are judged on the record, so a resumed run judges alike."""

    def __init__(
        self,
        signs: Floats,
        max_time: float | datetime | None,
        target: float | Sequence[float] | None,
        stall: int | None,
    ) -> None:
        self._deadline = np.inf
        if max_time is not None:
            self._deadline = (
                max_time.timestamp()
                if isinstance(max_time, datetime)
                else time.time() + seconds("max_time", max_time)
            )
        self._stall = None if stall is None else whole_number("stall", stall)
        self._target = None if target is None else _checked_target(target, len(signs)) * signs
        self._standing: Standing | None = None
        self._reached = False
        self._front = np.empty((0, len(signs)))
        self._since_gain = 0

    def reason(self, record: Record) -> str | None:
        if self._target is not None or self._stall:
            self._standing = self._standing or Standing(record)
            violation = self._standing.violation
            new = self._standing.catch_up()
            if self._target is not None:
                self._reached |= bool((new.minimized[new.feasible] <= self._target).all(axis=1).any())
            if self._reached:
                return "target"
            if self._stall:
                self._count_since_gain(new, violation)
                revisions = record.settings.get("revisions")
                since_revision = record.n_evaluated - revisions[-1][0] if revisions else self._since_gain
                if min(self._since_gain, since_revision) >= self._stall:
                    return "stall"
        return "time" if time.time() >= self._deadline else None

    def _count_since_gain(self, new: Designs, least: float) -> None:
        """A gain is less violation, or a feasible design that no earlier one is as good as."""
        for f, violation, origin, outside in zip(
            new.minimized, new.violation, new.origin, new.outside, strict=True
        ):
            if outside or origin == Origin.FOREIGN:
                continue
            gained, least = violation < least, min(violation, least)
            if violation == 0 and not (self._front <= f).all(axis=1).any():
                gained, self._front = True, np.vstack([self._front[~(f <= self._front).all(axis=1)], f])
            self._since_gain = 0 if gained or origin != Origin.PROPOSED else self._since_gain + 1


def _checked_target(target: float | Sequence[float], n_obj: int) -> Floats:
    values = np.atleast_1d(target)
    if values.shape != (n_obj,) or values.dtype.kind not in "iuf" or np.isnan(values).any():
        raise InputError(f"target must be one number for each of the {n_obj} objective(s), not {target!r}.")
    return values.astype(float)
