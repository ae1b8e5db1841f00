"""Tells a simulator that does not work at all from one that fails on some designs."""

import re
import textwrap

from parsimo.core.arrays import Ints
from parsimo.core.errors import listed, whole_number
from parsimo.core.outcome import Failure
from parsimo.journal.record import Origin, Record

from .summary import printable

_NUMBERS = re.compile(r"(?<![\w.])[-+]?\d[\w.+-]*")


class Health:
    def __init__(self, record: Record, give_up_after: int) -> None:
        self._record = record
        self._give_up_after = whole_number("give_up_after", give_up_after)
        results = record.results.view
        self._worked = bool(
            (record.origin.view[results["id"][results["failed"] == 0]] == Origin.PROPOSED.value).any()
        )
        self._first_started: list[int] = []
        self._misfit: Failure | None = None

    def started(self, ids: Ints) -> None:
        """Failures often arrive first, so the verdict goes by the first evaluations to start."""
        if not self._worked:
            self._first_started += ids[: self._give_up_after - len(self._first_started)].tolist()

    def finished(self, rows: int, failures: dict[int, Failure]) -> None:
        self._worked |= len(failures) < rows
        for failure in failures.values():
            if failure.kind == "setup":
                self._misfit = failure

    def complaint(self) -> str | None:
        if self._worked:
            return None
        if self._misfit:
            return explain("The simulator does not fit the problem", self._misfit)
        record = self._record
        failures = [record.failures[id] for id in self._first_started if id in record.failures]
        if (
            len(failures) < self._give_up_after
            or len({_NUMBERS.sub("", failure.reason) for failure in failures}) > 1
        ):
            return None
        others = record.extra_columns(record.result_row.view[self._first_started])
        lines = [explain(f"The first {len(failures)} evaluations all failed", failures[0])]
        lines += [f"Its other outputs are: {listed(others)}."] * bool(others)
        lines += [
            "Mend the simulator or the names. If most designs are expected to fail, raise give_up_after."
        ]
        return "\n".join(lines)


def explain(headline: str, failure: Failure) -> str:
    lines = [f"{headline}: {failure.reason}"]
    lines += [f"Its output ends:\n{textwrap.indent(failure.log.rstrip(), '    ')}"] * bool(
        failure.log.strip()
    )
    lines += [f"Its files are in {failure.folder}"] * bool(failure.folder)
    return printable("\n".join(lines))
