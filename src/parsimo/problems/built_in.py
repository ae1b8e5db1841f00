"""A problem whose answer is known."""

from collections.abc import Callable, Iterable, Sequence
from typing import Self

import numpy as np

from parsimo.core import limits
from parsimo.core.arrays import Floats
from parsimo.core.errors import whole_number
from parsimo.core.problem import Problem
from parsimo.core.variables import Variable

#: Takes one row a design, and returns the columns f..., g..., h....
Formula = Callable[[Floats], Floats]


class BuiltIn(Problem):
    #: The best feasible objective value known, for the engineering problems with one objective.
    best_known: float | None = None
    _front: Callable[[], Floats] | None = None

    @classmethod
    def define(
        cls,
        name: str,
        formula: Formula,
        bounds: Iterable[Sequence[float] | Variable],
        n_obj: int = 1,
        n_ineq: int = 0,
        n_eq: int = 0,
        front: Callable[[], Floats] | None = None,
        best_known: float | None = None,
    ) -> Self:
        """`formula` and `front` must be module-level functions or partials of them, so that it pickles."""
        problem = cls.from_function(
            formula, bounds, n_obj, n_ineq, n_eq, vectorized=True, noise=False, name=name
        )
        problem._front, problem.best_known = front, best_known
        return problem

    def reference_front(self) -> Floats:
        return self._front() if self._front else super().reference_front()


def sized_name(name: str, n_obj: int, n_var: int, shifted: bool = False) -> str:
    return f"{name} M={n_obj} D={n_var}{' shifted' * bool(shifted)}"


def objective_count(n_obj: int) -> int:
    return whole_number("n_obj", n_obj, 2, limits.OBJECTIVES)


def variable_count(n_var: int | None, default: int, least: int) -> int:
    return whole_number("n_var", default if n_var is None else n_var, least, limits.VARIABLES)


def columns(*values: Floats) -> Floats:
    """Like `np.column_stack` for vectors, at a third of its cost on one row."""
    return np.array(values).T
