"""Which failures are of one sort."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from parsimo.core.outcome import Failure

_NUMBERS = re.compile(r"(?<![\w.])[-+]?\d[\w.+-]*")


class FailureGroup(NamedTuple):
    first: Failure
    trials: list[int]
    #: Whether their reasons differ in any way.
    varies: bool


def sort_of(failure: Failure) -> str:
    """The first line of its reason, without the numbers."""
    return _NUMBERS.sub("", failure.reason.partition("\n")[0])


def lacks_outputs(reason: str) -> bool:
    """Whether the simulator ended well, and only left out an output."""
    return reason.startswith("no value for ")


def failure_groups(failures: Mapping[int, Failure]) -> list[FailureGroup]:
    """The most frequent first."""
    trials = defaultdict(list)
    for trial, failure in failures.items():
        trials[sort_of(failure)].append(trial)
    return [
        FailureGroup(failures[ids[0]], ids, len({failures[id].reason for id in ids}) > 1)
        for ids in sorted(trials.values(), key=len, reverse=True)
    ]
