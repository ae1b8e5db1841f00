"""When a run should end before its budget does."""

import re
import time
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from parsimo.core.arrays import Floats, Ints
from parsimo.core.errors import InputError, listed, seconds, whole_number
from parsimo.core.outcome import Failure
from parsimo.journal.record import Origin, Record

from .designs import Designs

_LOST_IN_A_ROW = 3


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
        self.violation = new.violation[new.origin != Origin.OUTSIDE.value].min(initial=self.violation)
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
                if self._since_gain >= self._stall:
                    return "stall"
        return "time" if time.time() >= self._deadline else None

    def _count_since_gain(self, new: Designs, least: float) -> None:
        """A gain is less violation, or a feasible design that no earlier one is as good as."""
        for f, violation, origin in zip(new.minimized, new.violation, new.origin, strict=True):
            if origin == Origin.OUTSIDE:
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


class Health:
    """Tells a simulator that does not work at all from one that fails on some designs."""

    def __init__(self, record: Record, give_up_after: int) -> None:
        self._record = record
        self._give_up_after = whole_number("give_up_after", give_up_after)
        self._worked = bool(
            (~Designs(record, np.arange(len(record.results))).failed[self._paid_rows()]).any()
        )
        self._first_started: list[int] = []
        self._setup: Failure | None = None
        self._lost: list[Failure] = []

    def _paid_rows(self) -> Ints:
        return np.flatnonzero(
            self._record.origin.view[self._record.results.view["id"]] == Origin.PROPOSED.value
        )

    def started(self, ids: Ints) -> None:
        """Failures often arrive first, so the verdict goes by the first evaluations to start."""
        if not self._worked:
            self._first_started += ids[: self._give_up_after - len(self._first_started)].tolist()

    def finished(self, rows: int, failures: dict[int, Failure]) -> None:
        self._worked |= len(failures) < rows
        lost = [failure for failure in failures.values() if failure.kind == "machine"]
        self._lost = [*self._lost, lost[0]] if lost else []
        for failure in failures.values():
            if failure.kind == "setup":
                self._setup = failure

    def complaint(self) -> str | None:
        if len(self._lost) >= _LOST_IN_A_ROW:
            return _explain(f"The last {len(self._lost)} evaluations were lost on every try", self._lost[-1])
        if self._worked:
            return None
        if self._setup:
            return _explain("The simulator does not fit the problem", self._setup)
        first = [self._record.failures.get(id) for id in self._first_started]
        failures = [failure for failure in first if failure]
        if (
            len(failures) == self._give_up_after
            and len({re.sub(r"[-+\d.]+(e[-+]?\d+)?", "", f.reason) for f in failures}) == 1
        ):
            remedy = (
                "Mend the simulator or the names. If most designs are expected to fail, raise give_up_after."
            )
            others = list(self._record.extra_columns(self._record.result_row.view[self._first_started]))
            seen = f"Its other outputs are: {listed(others)}.\n" if others else ""
            return f"{_explain(f'The first {len(failures)} evaluations all failed', failures[0])}\n{seen}{remedy}"
        return None


def _explain(headline: str, failure: Failure) -> str:
    lines = [f"{headline}: {failure.reason}"]
    lines += [f"Its output ends:\n{failure.log.rstrip()}"] * bool(failure.log.strip())
    lines += [f"Its files are in {failure.folder}."] * bool(failure.folder)
    return "\n".join(lines)
