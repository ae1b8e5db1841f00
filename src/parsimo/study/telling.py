"""Results from outside a run, which may repeat or mend those that the study holds."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy

from parsimo.core.arrays import Floats, Ints
from parsimo.core.outcome import Outcome
from parsimo.journal.record import Origin, Record

from .ledger import Ledger


class Contradiction(Exception):
    """The design has another result, and not a failure that this one mends."""


def is_news(record: Record, id: int, y: Floats, failed: bool) -> bool:
    """Whether this result for design `id` is its first, or its first success."""
    if record.result_row.view[id] < 0:
        return True
    has_success = False
    for attempt in _attempts(record, id):
        held = record.results.view[record.result_row.view[attempt]]
        if bool(held["failed"]) == failed and are_alike(held["Y"], y):
            return False
        has_success |= not held["failed"]
    if failed or has_success:
        raise Contradiction
    return True


def are_alike(y: Floats, other: Floats) -> bool:
    """A spreadsheet drops the last digits, and the record keeps infinity as NaN."""
    y, other = (np.where(np.isinf(values), np.nan, values) for values in (y, other))
    return bool(np.allclose(y, other, 1e-9, 0, equal_nan=True))


def _attempts(record: Record, id: int) -> Iterator[int]:
    """A design's id, and if it failed, those under which it was told again."""
    yield id
    if id in record.failures:
        later = np.flatnonzero(record.origin.view[id + 1 :] != Origin.PROPOSED.value) + id + 1
        yield from later[(record.X.view[later] == record.X.view[id]).all(axis=1)].tolist()


def add_news(ledger: Ledger, ids: Ints, outcome: Outcome, start: float, end: float) -> None:
    """The record only grows, so a success for a design that had failed joins it as an imported row."""
    record, again = ledger.record, ledger.record.result_row.view[ids] >= 0
    mended, targets = ids[again].tolist(), ids.copy()
    for row in np.flatnonzero(again).tolist():
        origin = Origin(max(record.origin.view[ids[row]], Origin.IMPORTED))
        targets[row] = record.add_designs(record.X.view[ids[row], None], {}, origin)[0]
    ledger.tell(targets, outcome, start, end)
    if mended:
        ledger.forgive(mended)


def within_reach(candidates: Floats, X: Floats, reach: Floats) -> Sequence[list[int]]:
    """For each row of X, the candidates that differ from it by at most `reach` in every variable."""
    scale = np.where(reach > 0, reach, 1)
    with np.errstate(over="ignore"):
        candidates, X = ((designs / scale).clip(-1e150, 1e150) for designs in (candidates, X))
    found: Any = scipy.spatial.KDTree(candidates).query_ball_point(X, 1, np.inf, return_sorted=True)
    return list(found)
