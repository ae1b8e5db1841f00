"""A problem packed for another process or machine."""

from dataclasses import dataclass

import cloudpickle

from parsimo.core.errors import InputError
from parsimo.core.problem import Problem

from .command import Command


@dataclass(frozen=True, repr=False)
class Job:
    """All that is needed to evaluate designs there."""

    problem: bytes
    outputs: list[str]
    is_command: bool
    timeout: float | None

    @classmethod
    def of(cls, problem: Problem, timeout: float | None) -> "Job":
        try:
            pickled = cloudpickle.dumps(problem)
        except Exception as error:
            raise InputError(
                f"The function cannot be sent to a worker process: {error}.\n"
                "Open files, locks and connections inside the function, or use threads: "
                "client=concurrent.futures.ThreadPoolExecutor()."
            ) from None
        return cls(pickled, problem.definition.outputs, isinstance(problem.function, Command), timeout)
