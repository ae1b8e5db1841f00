"""Everything about a problem except its function: what a stored study knows of it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import limits
from .arrays import Bools, Floats, Ints
from .errors import InputError, listed, suggest, whole_number
from .expressions import Constraint, Objective, parse_constraints, parse_objective
from .outcome import Failure, Outcome
from .space import Space
from .variables import Choice


class Values(NamedTuple):
    """Objectives in the user's signs, inequalities (g <= 0) and equalities (h = 0), one row a design."""

    F: Floats
    G: Floats
    H: Floats


class Definition:
    def __init__(
        self,
        space: Space,
        minimize: Sequence[str] = (),
        maximize: Sequence[str] = (),
        constraints: Sequence[str] = (),
        require: Sequence[str] = (),
        name: str = "",
        simulator: Mapping[str, str] | None = None,
        rule_functions: int = 0,
    ) -> None:
        if not minimize and not maximize:
            raise InputError(
                'There is no objective. Name an output to minimize or maximize: minimize=["mass"].'
            )
        whole_number("The number of objectives", len(minimize) + len(maximize), most=limits.OBJECTIVES)
        whole_number("The number of constraints", len(constraints) + len(require), 0, limits.CONSTRAINTS)
        self.space = space
        self.name = name
        #: What identifies the simulator on resume: its command, and digests of its files.
        self.simulator = dict(simulator or {})
        #: How many rules are functions, which a stored study cannot hold.
        self.rule_functions = rule_functions
        variables = space.variables
        self.objectives = [parse_objective(text, False, variables) for text in minimize]
        self.objectives += [parse_objective(text, True, variables) for text in maximize]
        if len({objective.text for objective in self.objectives}) < len(self.objectives):
            raise InputError(f"An objective is given twice in {listed([*minimize, *maximize])}. Keep one.")
        self.constraints = [part for text in constraints for part in parse_constraints(text, variables)]
        self.inequalities = [limit for limit in self.constraints if limit.relation != "=="]
        self.equalities = [limit for limit in self.constraints if limit.relation == "=="]
        self.rules = [part for text in require for part in parse_constraints(text, variables)]
        #: Multiplies F into the form in which every objective is minimized.
        self.signs = np.array([-1.0 if objective.maximize else 1.0 for objective in self.objectives])
        self.tolerances = np.array([limit.tolerance for limit in self.equalities])

        self.formulas: list[Objective | Constraint] = [*self.objectives, *self.constraints]
        used = dict.fromkeys(name for part in self.formulas for name in part.names)
        #: The outputs that a simulator must deliver: the columns of Y.
        self.outputs = [name for name in used if name not in space.variables]
        #: Whether finite outputs can still give a value that is not finite, as log(-1) does.
        self.has_formulas = not all(part.plain for part in self.formulas)
        #: The texts of the columns of F, G and H.
        self._texts = [o.text for o in self.objectives] + [
            c.text for c in self.inequalities + self.equalities
        ]
        #: Whether Y is [F, G, H] as it stands.
        self._is_array_form = self.outputs == [
            re.sub(r" <= 0$| == 0 \+- .*", "", text) for text in self._texts
        ]
        for rule in self.rules:
            for unknown in (name for name in rule.names if name not in space.variables):
                raise InputError(
                    f'The rule "{rule.text}" uses "{unknown}", which is not a variable. '
                    f"{suggest(unknown, space.names)} A limit on an output belongs in the constraints."
                )
            used.update(dict.fromkeys(rule.names))
        self._inputs = [(i, name, self._numbers(name)) for i, name in enumerate(space.names) if name in used]

    def _numbers(self, name: str) -> Floats | None:
        variable = self.space.variables[name]
        if not isinstance(variable, Choice):
            return None
        if not all(isinstance(value, int | float) for value in variable.choices):
            raise InputError(
                f'"{name}" is a choice that is not a number, so a formula cannot use it. '
                "Have the simulator put out the number that you need, or give the rule as a function."
            )
        return np.array(variable.choices, dtype=float)

    def _inputs_by_name(self, X: Floats) -> dict[str, Floats]:
        return {
            name: X[:, i].copy() if numbers is None else numbers[X[:, i].astype(int)]
            for i, name, numbers in self._inputs
        }

    @property
    def uses_variables(self) -> bool:
        """Whether `values` reads X at all."""
        return bool(self._inputs)

    @property
    def rule_variables(self) -> set[str]:
        return {name for rule in self.rules for name in rule.names}

    def by_name(self, X: Floats, Y: Floats) -> dict[str, Floats]:
        """The columns that the formulas read: contiguous, so that a row rounds alike in any batch."""
        return dict(zip(self.outputs, Y.T.copy(), strict=True)) | self._inputs_by_name(X)

    def values(self, X: Floats, Y: Floats) -> Values:
        if self._is_array_form:
            n_obj, n_ineq = len(self.objectives), len(self.inequalities)
            return Values(
                Y[:, :n_obj].copy(), Y[:, n_obj : n_obj + n_ineq].copy(), Y[:, n_obj + n_ineq :].copy()
            )
        columns = self.by_name(X, Y)
        with np.errstate(all="ignore"):
            return Values(
                _stacked(len(X), [objective.value(columns) for objective in self.objectives]),
                _stacked(len(X), [limit.excess(columns) for limit in self.inequalities]),
                _stacked(len(X), [limit.excess(columns) for limit in self.equalities]),
            )

    def fail_undefined(self, X: Floats, rows: Ints, outcome: Outcome) -> None:
        """Fail the rows of `outcome`, which are X[rows], for which a formula has no finite value."""
        if not self.has_formulas:
            return
        for row, column in np.argwhere(~np.isfinite(np.hstack(self.values(X[rows], outcome.Y)))).tolist():
            outcome.failures.setdefault(row, Failure(f'"{self._texts[column]}" has no finite value'))

    def one_sided(self, values: Values) -> Floats:
        """Every limit as g <= 0: the inequalities, then h - tolerance, then -h - tolerance."""
        if not self.equalities:
            return values.G
        return np.hstack([values.G, values.H - self.tolerances, -values.H - self.tolerances])

    def feasible(self, values: Values) -> Bools:
        """The one feasibility rule. NaN meets no limit."""
        return np.asarray((self.one_sided(values) <= 0).all(axis=1))

    def rule_excess(self, X: Floats) -> Floats:
        """The text rules as columns that hold at or below 0."""
        columns = self._inputs_by_name(X)
        with np.errstate(all="ignore"):
            excess = [rule.overrun(columns) for rule in self.rules]
        return _stacked(len(X), excess)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "variables": self.space.to_json(),
            "minimize": [objective.text for objective in self.objectives if not objective.maximize],
            "maximize": [objective.text for objective in self.objectives if objective.maximize],
            "constraints": [limit.text for limit in self.constraints],
            "require": [rule.text for rule in self.rules],
            "simulator": self.simulator,
            "rule_functions": self.rule_functions,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Definition":
        parts = {key: value for key, value in stored.items() if key != "variables"}
        return cls(Space.from_json(stored["variables"]), **parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_json, (self.to_json(),)

    def differences(self, now: "Definition") -> Iterator[str]:
        """How `now` departs from this, the stored definition, in all but its simulator."""
        old, new = self.space.variables, now.space.variables
        for name in old | new:
            if old.get(name) != new.get(name):
                was, is_now = old.get(name, "absent"), new.get(name, "absent")
                yield f'variable "{name}" is {was} in the study but {is_now} now'
        if old == new and list(old) != list(new):
            yield f"the variables are in the order {listed(old)} in the study but {listed(new)} now"
        stored, current = self.to_json(), now.to_json()
        for key in ("minimize", "maximize", "constraints", "require"):
            if _unspaced(stored[key]) != _unspaced(current[key]):
                yield f"{key} is [{listed(stored[key])}] in the study but [{listed(current[key])}] now"
        if self.rule_functions != now.rule_functions:
            yield f"require has {self.rule_functions} function(s) in the study but {now.rule_functions} now"
        if self.name != now.name:
            yield f'the problem is "{self.name}" in the study but "{now.name}" now'


def _unspaced(texts: Iterable[str]) -> list[str]:
    return ["".join(text.split()) for text in texts]


def _stacked(rows: int, columns: list[Any]) -> Floats:
    return np.array(columns, dtype=float).reshape(len(columns), rows).T.copy()
