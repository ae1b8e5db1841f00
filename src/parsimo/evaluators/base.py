"""What the study asks of anything that evaluates designs."""

import time
from typing import NamedTuple, Protocol

from parsimo.core.arrays import Floats, Ints
from parsimo.core.outcome import Outcome
from parsimo.core.problem import Problem


class Task(NamedTuple):
    """One design, or a batch for a vectorized function."""

    ids: Ints
    X: Floats
    worker: int
    attempt: int = 1


class Finished(NamedTuple):
    task: Task
    outcome: Outcome
    start: float
    end: float


class Evaluator(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def start(self, task: Task) -> None: ...

    def wait(self) -> None:
        """Block until a task may have finished. An interrupt here loses no result."""

    def collect(self) -> list[Finished]:
        """The tasks that have finished since the last call."""

    def close(self) -> None:
        """End all that still runs."""


class Inline:
    """Calls the function in this process, one task at a time."""

    slots = 1

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._finished: list[Finished] = []

    def start(self, task: Task) -> None:
        self._task = task

    def wait(self) -> None:
        start = time.time()
        self._finished.append(Finished(self._task, self._problem.simulate(self._task.X), start, time.time()))

    def collect(self) -> list[Finished]:
        finished, self._finished = self._finished, []
        return finished

    def close(self) -> None:
        pass
