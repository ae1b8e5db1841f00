"""The problems on which `auto` with one objective is measured, each with its target and budget."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import outside
from truss import truss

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
    build: Callable[[], ps.Problem]
    #: A function where it takes a while to work out.
    target: float | Callable[[], float]
    budget: int
    #: By how much a design of ours may break a limit: as much as those that set the target.
    lenience: float = 0.0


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


def engineering() -> list[Case]:
    return [
        Case(name, partial(ps.get_problem, name), near(ps.get_problem(name).best_known), 500)
        for name in SUITES["engineering"]
    ]


def outside_suite(suite: str) -> list[Case]:
    return [
        Case(name, partial(outside.problem, name), *outside.targets()[name], 1e-8)
        for name in outside.SUITES[suite]
    ]


def fits() -> list[Case]:
    def part(name, index):
        return outside.fit(name)[index]

    return [Case(name, partial(part, name, 0), partial(part, name, 1), 300) for name in outside.FITS]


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


def example(name: str, target: float, budget: int) -> list[Case]:
    path = Path(__file__).parents[2] / "examples" / name / f"{name}.toml"
    return [Case(name, lambda: read_study(path).problem, target, budget)]


class Group(NamedTuple):
    cases: Callable[[], list[Case]]
    #: Those that run beside `auto` unless others are named.
    peers: tuple[str, ...] = ()


_LOCAL = ("cobyqa", "cobyqa+")
GROUPS = {
    **{suite: Group(partial(outside_suite, suite)) for suite in outside.SUITES},
    "fits": Group(fits, ("dfo-ls",)),
    "truss": Group(lambda: [Case("120 bars", truss, -np.inf, 1500)], _LOCAL),
    "amplifier": Group(partial(example, "amplifier", 5.1, 120)),
    "opamp": Group(partial(example, "opamp", 0.272, 150), _LOCAL),
    "cantilever": Group(partial(example, "cantilever", 1.002 * 247.90, 200)),
    "engineering": Group(engineering, _LOCAL),
    "g": Group(g_suite, _LOCAL),
    **{f"cec{n_var}": Group(partial(cec, n_var)) for n_var in (30, 50, 100)},
}
