"""The problems on which `auto` with one objective is measured, each with its target and budget."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from generated import FAMILIES, generated

import parsimo as ps
from parsimo.cli.study_file import read_study
from parsimo.problems.catalogue import SUITES

FEASIBLE = 1e300
#: The best that any of nine peers reached in 3,000 evaluations, plus 1%, and at least 0.01. The peers are the
#: five methods in Table 1 of the SAPO paper, and SLSQP, COBYQA, COBYLA and CMA-ES with restarts.
CEC_TARGETS = {
    1: (0.01, 0.2192, 9060),
    2: (0.01, 3.282, 16830),
    4: (159.2, 313.1, 670.2),
    5: (25.7, 52.16, 1144),
    12: (4.022, 7.139, 4.02),
    13: (13690, FEASIBLE, FEASIBLE),
    20: (2.443, 4.007, 10.92),
    21: (9.873, 14.53, FEASIBLE),
    22: (FEASIBLE, FEASIBLE, FEASIBLE),
}


class Case(NamedTuple):
    name: str
    #: Without arguments, or with the seed if each seed has an instance of its own.
    build: Callable[..., ps.Problem]
    target: float
    budget: int
    varies: bool = False


def near(best: float) -> float:
    return best + 1e-3 * abs(best)


def cec(n_var: int) -> list[Case]:
    return [
        Case(
            f"F{number} D={n_var}",
            partial(ps.get_problem, f"cec2017-f{number}", n_var=n_var),
            targets[(30, 50, 100).index(n_var)],
            3000,
        )
        for number, targets in CEC_TARGETS.items()
    ]


def cec_equalities() -> list[Case]:
    """The unrotated CEC problems with equalities. They have no targets, so the best values are compared."""
    return [
        Case(f"F{number} D=30", partial(ps.get_problem, f"cec2017-f{number}", n_var=30), -np.inf, 3000)
        for number in (3, *range(6, 12), *range(14, 19))
    ]


def engineering() -> list[Case]:
    return [
        Case(name, partial(ps.get_problem, name), near(ps.get_problem(name).best_known), 500)
        for name in SUITES["engineering"]
    ]


def hard(n_var: int, budget: int) -> list[Case]:
    """The rough errors of `grit` hide differences below 0.01."""
    return [
        Case(
            f"{name} D={n_var}",
            partial(generated, name, n_var),
            0.015 if name == "grit" else 0.01,
            budget,
            True,
        )
        for name in FAMILIES
    ]


def from_pymoo(theirs) -> ps.Problem:
    def outputs(x):
        with np.errstate(all="ignore"):
            values = theirs.evaluate(x[None], return_as_dictionary=True)
        return np.concatenate([values[key][0] for key in "FGH" if key in values])

    bounds = np.column_stack([theirs.xl, theirs.xu])
    return ps.Problem.from_function(outputs, bounds, n_ineq=theirs.n_ieq_constr, n_eq=theirs.n_eq_constr)


def g_suite() -> list[Case]:
    from pymoo.problems import get_problem

    problems = {f"G{number}": get_problem(f"g{number}") for number in range(1, 25)}
    return [
        Case(name, partial(from_pymoo, theirs), near(float(np.ravel(theirs.pareto_front())[0])), 500)
        for name, theirs in problems.items()
    ]


def opamp() -> list[Case]:
    path = Path(__file__).parents[2] / "examples/opamp/opamp.toml"
    return [Case("op-amp", lambda: read_study(path).problem, near(0.26895), 300)]


GROUPS = {
    "opamp": opamp,
    "engineering": engineering,
    "g": g_suite,
    "equalities": cec_equalities,
    **{f"hard{n_var}": partial(hard, n_var, budget) for n_var, budget in [(3, 200), (8, 400), (30, 2500)]},
    **{f"cec{n_var}": partial(cec, n_var) for n_var in (30, 50, 100)},
}
