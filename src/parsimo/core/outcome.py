"""What comes back from a simulator, checked and put into columns."""

import math
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from . import limits
from .arrays import Floats
from .errors import EvaluationFailed, MachineFailed, closest, listed

LOG_TAIL = 2_000


class Failure(NamedTuple):
    """Why an evaluation failed.

    A `machine` failure says nothing about the design. A `setup` failure looks like a mistake in the
    problem, such as a wrong shape, and stops a run in which nothing has worked yet.
    """

    reason: str
    log: str = ""
    kind: Literal["design", "timeout", "machine", "setup"] = "design"
    folder: str = ""


@dataclass
class Outcome:
    """The results of a batch of designs. `failures` is keyed by row."""

    Y: Floats
    failures: dict[int, Failure] = field(default_factory=dict)
    #: Outputs that no objective or limit uses, as one list for each name.
    extras: dict[str, list[Any]] = field(default_factory=dict)
    #: The unit words that a program printed after its outputs.
    units: dict[str, str] = field(default_factory=dict)
    #: Where a program ran, if that folder was kept.
    folder: str = ""

    @classmethod
    def failed(cls, failure: Failure, rows: int, outputs: Sequence[str]) -> "Outcome":
        return cls(np.full((rows, len(outputs)), np.nan), dict.fromkeys(range(rows), failure))

    @classmethod
    def joined(cls, parts: Sequence["Outcome"]) -> "Outcome":
        if len(parts) == 1:
            return parts[0]
        whole, start = cls(np.concatenate([part.Y for part in parts])), 0
        for part in parts:
            whole.failures.update({start + row: failure for row, failure in part.failures.items()})
            for name, values in part.extras.items():
                if name not in whole.extras:
                    whole.extras[name] = [None] * len(whole.Y)
                whole.extras[name][start : start + len(values)] = values
            start += len(part.Y)
        return whole

    def __getitem__(self, rows: Sequence[int]) -> "Outcome":
        return Outcome(
            self.Y[list(rows)],
            {new: self.failures[old] for new, old in enumerate(rows) if old in self.failures},
            {name: [values[row] for row in rows] for name, values in self.extras.items()},
        )


def read_outputs(returned: object, rows: int, outputs: Sequence[str], by_name: bool) -> Outcome:
    """Check what a simulator returned, or raised, for `rows` designs."""
    if isinstance(returned, BaseException):
        return _read_exception(returned, rows, outputs)
    if returned is None:
        return Outcome.failed(Failure("the function returned no value"), rows, outputs)
    if hasattr(returned, "keys"):
        outcome = _read_mapping(dict(returned), rows, outputs)  # type: ignore[call-overload]
    elif by_name and len(outputs) != 1:
        reason = f"the function returned a {type(returned).__name__}; return a dict with {listed(outputs)}"
        return Outcome.failed(Failure(reason, kind="setup"), rows, outputs)
    else:
        outcome = _read_array(returned, rows, outputs)
    finite = np.isfinite(outcome.Y)
    if not finite.all():
        for row in np.flatnonzero(~finite.all(axis=1)).tolist():
            bad = [
                f"{outputs[column]} is {outcome.Y[row, column]}"
                for column in np.flatnonzero(~finite[row]).tolist()
            ]
            outcome.failures.setdefault(row, Failure(listed(bad, 5)))
    return outcome


def _read_exception(error: BaseException, rows: int, outputs: Sequence[str]) -> Outcome:
    if not isinstance(error, EvaluationFailed):
        log = "".join(traceback.format_exception(error))[-LOG_TAIL:]
        reason = f"{type(error).__name__}: {error}".removesuffix(": ")[:LOG_TAIL]
        return Outcome.failed(Failure(reason, log), rows, outputs)
    partial = _read_mapping(error.outputs, rows, outputs)
    failure = Failure(
        str(error), error.log[-LOG_TAIL:], "machine" if isinstance(error, MachineFailed) else "design"
    )
    partial.failures = dict.fromkeys(range(rows), failure)
    return partial


def _numbers(value: Any) -> Floats:
    """Complex and masked values are no results, though NumPy would cast them to numbers."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    array = np.asarray(value)
    if array.dtype.kind == "c":
        array = np.where(array.imag == 0, array.real, np.nan)
    return array.astype(float)


def _read_array(returned: object, rows: int, outputs: Sequence[str]) -> Outcome:
    width = len(outputs)
    try:
        Y = _numbers(returned)
    except (TypeError, ValueError, OverflowError):
        found = f"{returned!r:.80}, which is not a flat list of numbers"
    else:
        if Y.shape == (rows, width) or (Y.size == rows * width and 1 in (rows, width)):
            return Outcome(Y.reshape(rows, width))
        if Y.size == 1 and not math.isfinite(Y.item()):
            return Outcome.failed(Failure(f"the function returned {Y.item()}"), rows, outputs)
        found = f"shape {Y.shape}"
    wanted = f"shape ({rows}, {width}), one row a design" if rows > 1 else f"{width} value{'s' * (width > 1)}"
    reason = f"the function returned {found}; it must return {wanted}: {listed(outputs)}"
    return Outcome.failed(Failure(reason, kind="setup"), rows, outputs)


def _read_mapping(returned: Mapping[Any, Any], rows: int, outputs: Sequence[str]) -> Outcome:
    outcome = Outcome(np.full((rows, len(outputs)), np.nan))
    others, missing, failure = dict(returned), [], None
    for column, name in enumerate(outputs):
        value = others.pop(name, None)
        if value is None:
            missing.append(name)
        elif rows == 1 and type(value) is float:
            outcome.Y[0, column] = value
        else:
            try:
                outcome.Y[:, column] = _numbers(value).reshape(rows)
            except (TypeError, ValueError, OverflowError):
                wanted = "one plain number such as 1.5e3" if rows == 1 else f"{rows} numbers, one a design"
                kind: Any = "design" if isinstance(value, str) else "setup"
                failure = Failure(f'output "{name}" is {value!r:.80}, not {wanted}', kind=kind)
    for name, value in list(others.items())[: limits.EXTRA_OUTPUTS]:
        values = value.tolist() if hasattr(value, "tolist") else value
        values = values if rows > 1 else [values]
        if (
            isinstance(values, list)
            and len(values) == rows
            and all(isinstance(v, str | int | float) for v in values)
        ):
            outcome.extras[str(name)] = values
    if missing and not failure:
        absent = [name for name in missing if name not in returned]
        failure = Failure(f"no value for {listed(missing, 5)}{_hint(absent, others)}")
    if failure:
        outcome.failures = dict.fromkeys(range(rows), failure)
    return outcome


def _hint(absent: list[str], others: Mapping[Any, Any]) -> str:
    match = (
        absent and len(others) <= limits.EXTRA_OUTPUTS and closest(absent[0], map(str, others), cutoff=0.75)
    )
    return f'; the simulator gives "{match}", did you mean that?' if match else ""
