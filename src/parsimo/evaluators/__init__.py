"""Running a function or a command, here or on a cluster."""

from pathlib import Path
from typing import Any

from parsimo.core.problem import Problem

from .base import Evaluator, Inline


def open_evaluator(
    problem: Problem, workers: int | None, timeout: float | None, client: Any, study: Path | None
) -> Evaluator:
    return Inline(problem)
