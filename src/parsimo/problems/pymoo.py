"""A pymoo problem as a parsimo problem. Both hold g <= 0 and |h| <= 1e-4 to be feasible."""

from functools import partial
from typing import Any

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.errors import InputError
from parsimo.core.outcome import AMPLY_MET
from parsimo.core.problem import Problem
from parsimo.core.variables import Choice, Integer, Real, Variable


class PymooProblem(Problem):
    source: Any

    def reference_front(self) -> Floats:
        front = self.source.pareto_front()
        return super().reference_front() if front is None else np.array(front, dtype=float)


def from_pymoo(problem: Any) -> Problem:
    """Outputs are named f1, ..., g1, ..., h1, ...; variables x1, ..., unless the problem names its `vars`."""
    adopted = _from_named(problem) if getattr(problem, "vars", None) else _from_array(problem)
    adopted.source = problem
    return adopted


def _from_array(problem: Any) -> PymooProblem:
    name = type(problem).__name__
    if problem.n_var < 1 or not problem.has_bounds():
        raise InputError(f"The pymoo problem {name} has no box to search. Give it n_var, xl and xu.")
    if not np.shape(problem.xl) == np.shape(problem.xu) == (problem.n_var,):
        raise InputError(f"The pymoo problem {name} needs {problem.n_var} values in each of xl and xu.")
    kind = np.dtype(problem.vtype or float).kind
    dtype = {"b": bool, "i": int, "u": int}.get(kind, float)
    bounds: list[Any] = list(zip(problem.xl.tolist(), problem.xu.tolist(), strict=True))
    if dtype is not float:
        bounds = [Integer(np.ceil(low), np.floor(high)) for low, high in bounds]
    return PymooProblem.from_function(
        partial(_evaluate_array, problem, dtype),
        bounds,
        problem.n_obj,
        problem.n_ieq_constr,
        problem.n_eq_constr,
        vectorized=not problem.elementwise,
        name=name,
    )


def _from_named(problem: Any) -> PymooProblem:
    counts = {"f": problem.n_obj, "g": problem.n_ieq_constr, "h": problem.n_eq_constr}
    F, G, H = (
        [_output_name(f"{letter}{i + 1}", problem.vars) for i in range(count)]
        for letter, count in counts.items()
    )
    return PymooProblem(
        partial(_evaluate_named, problem, F + G + H),
        {name: _variable(name, variable) for name, variable in problem.vars.items()},
        minimize=F,
        constraints=[f"{g} <= 0" for g in G] + [f"{h} == 0" for h in H],
        name=type(problem).__name__,
    )


def _output_name(name: str, variables: Any) -> str:
    return _output_name(f"_{name}", variables) if name in variables else name


def _variable(name: str, variable: Any) -> Variable:
    from pymoo.core import variable as kinds

    try:
        match variable:
            case kinds.Binary():
                return Choice([False, True])
            case kinds.Choice():
                return Choice(variable.options)
            case kinds.Integer():
                return Integer(*variable.bounds)
        return Real(*variable.bounds)
    except InputError as error:
        raise InputError(f'Variable "{name}": {error}') from None


def _evaluate(problem: Any, X: Any) -> Floats:
    # As pymoo's own evaluator asks: a wrapper that turns limits into an objective reads all three.
    outputs = problem.evaluate(X, return_values_of=["F", "G", "H"], return_as_dictionary=True)
    if problem.n_ieq_constr:
        outputs["G"] = np.nan_to_num(outputs["G"], nan=np.nan, posinf=np.inf, neginf=AMPLY_MET)
    counts = {"F": problem.n_obj, "G": problem.n_ieq_constr, "H": problem.n_eq_constr}
    return np.hstack([outputs[key] for key, count in counts.items() if count])


def _evaluate_array(problem: Any, dtype: type, X: Floats) -> Floats:
    return _evaluate(problem, np.atleast_2d(X).astype(dtype))


def _evaluate_named(problem: Any, outputs: list[str], /, **design: Any) -> dict[str, float]:
    return dict(zip(outputs, _evaluate(problem, np.array([design]))[0].tolist(), strict=True))
