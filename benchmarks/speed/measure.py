"""Times jobs, and finds their peak memory."""

import multiprocessing
import re
import signal
import statistics
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

#: Once a fork's jobs have taken this many seconds, the rest are left out.
ENOUGH = 2


class Timing(NamedTuple):
    seconds: float
    value: object = None
    mib: float | None = None
    #: False for a job that was ended at its time limit, which `seconds` then is.
    finished: bool = True


def interleaved(*jobs: Callable[[], object], repeats: int = 3, clock=time.process_time) -> list[Timing]:
    """Each job's median time and last value. Taking turns spreads any other load evenly."""
    times, values = [[] for _ in jobs], [None] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            began = clock()
            values[index] = job()
            times[index].append(clock() - began)
    return [Timing(statistics.median(seconds), value) for seconds, value in zip(times, values, strict=True)]


def traced_mib(job: Callable[[], object]) -> float:
    """The most memory that Python and NumPy held at once during `job`, which runs slower meanwhile."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def forked(warm_up: Callable[[], object], *jobs: Callable[[], object], limit: float) -> Timing:
    """The least CPU time of like jobs, their values, and how far they raised the peak of resident memory.

    They run in a fork, so the memory of C++ and PyTorch counts too. The first also pays for fresh pages, so at
    least two run, unless it is ended after `limit` CPU seconds.
    """

    def child():
        warm_up()
        before, timings = peak_resident_mib(), []
        signal.setitimer(signal.ITIMER_PROF, limit)
        for job in jobs:
            timings += interleaved(job, repeats=1, clock=time.thread_time)  # the timer coarsens process_time
            signal.setitimer(signal.ITIMER_PROF, 0)
            if len(timings) > 1 and sum(timing.seconds for timing in timings) > ENOUGH:
                break
        seconds = min(timing.seconds for timing in timings)
        sender.send(Timing(seconds, [timing.value for timing in timings], peak_resident_mib() - before))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode != -signal.SIGPROF:
            raise RuntimeError(f"A timed job ended with the status {process.exitcode}.") from None
        return Timing(limit, finished=False)
    finally:
        process.join()


def peak_resident_mib() -> float:
    """getrusage would not do: a new program inherits its parent's peak there."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
