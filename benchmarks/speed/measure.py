"""Times one job of ours beside a peer's, in the same process and on the same threads."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One line of the speed table. `target` is the least ratio of the peer's time to ours."""

    what: str
    peer: str
    ours_seconds: float
    peer_seconds: float
    target: float | None = None
    ours_mib: float | None = None
    peer_mib: float | None = None
    #: What both sides achieved, to show that no speed is bought with worse answers.
    quality: str = ""


class Timing(NamedTuple):
    seconds: float
    value: object


def interleaved(*jobs: Callable[[], object], repeats: int = 3, clock=time.process_time) -> list[Timing]:
    """Each job's median time and last value. Taking turns spreads any other load evenly."""
    times, values = [[] for _ in jobs], [None] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            began = clock()
            values[index] = job()
            times[index].append(clock() - began)
    return [Timing(statistics.median(seconds), value) for seconds, value in zip(times, values, strict=True)]


def peak_mib(job: Callable[[], object]) -> float:
    """The most memory that Python and NumPy held at once during `job`, which runs slower meanwhile."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()
