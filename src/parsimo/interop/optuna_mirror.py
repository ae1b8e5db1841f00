"""A parsimo study in memory that follows an Optuna study. Optuna's storage is the truth."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from parsimo.core.algorithm import Algorithm
from parsimo.core.problem import Problem
from parsimo.core.variables import Choice, Integer, Real, Variable
from parsimo.study.ask_tell import Study, Trial
from parsimo.study.warm_start import add_warm_start


class Shape(NamedTuple):
    """What Optuna reveals only as trials finish. A new shape needs a new mirror."""

    study_name: str
    distributions: dict[str, Any]
    signs: list[int]
    limits: list[str]


class Mirror(Study):
    """Optuna's names can be any text, so variables and outputs go by position here."""

    def __init__(self, shape: Shape, algorithm: Algorithm[Any], seed: int) -> None:
        self.shape = shape
        problem = Problem.from_function(
            None, map(_variable, shape.distributions.values()), len(shape.signs), len(shape.limits)
        )
        super().__init__(problem, 1, algorithm, seed, study=None)
        self._suggested: dict[int, Trial] = {}
        self._taken_in: set[int] = set()

    def suggest(self, number: int, trials_left: int) -> dict[str, Any]:
        """Parameters for trial `number`; none once every design has been tried."""
        self._record.set(budget=len(self._suggested) + trials_left)
        for design in self.ask():
            self._suggested[number] = design
            return self._params(design)
        return {}

    def catch_up(self, finished: list[FrozenTrial]) -> None:
        """Trials that ran something else than was suggested here come in as a warm start."""
        foreign = []
        for trial in (trial for trial in finished if trial.number not in self._taken_in):
            self._taken_in.add(trial.number)
            design = self._suggested.get(trial.number)
            # A trial that failed early has only some of its parameters.
            if design and (params := self._params(design)).items() <= (params | trial.params).items():
                self.tell(design, self._outputs(trial))
            elif self.shape.distributions.items() <= trial.distributions.items():
                x = [_encoded(kind, trial.params[name]) for name, kind in self.shape.distributions.items()]
                outputs = self._outputs(trial)
                foreign.append([*x, *outputs, "" if np.isfinite(outputs).all() else "no result"])
        if foreign:
            definition = self.problem.definition
            columns = [*definition.space.names, *definition.outputs, "failure"]
            with self._writing():
                add_warm_start(self._ledger, pd.DataFrame(foreign, columns=columns))

    def _params(self, design: Trial) -> dict[str, Any]:
        pairs = zip(self.shape.distributions.items(), design.values(), strict=True)
        return {name: _decoded(kind, value) for (name, kind), value in pairs}

    def _outputs(self, trial: FrozenTrial) -> list[float]:
        """NaN fails the design. A pruned trial's value is from an early step, and compares with no other."""
        complete = trial.state == TrialState.COMPLETE
        F = np.multiply(self.shape.signs, trial.values if complete else np.nan)
        constraints = trial.constraints
        return [*F.tolist(), *(constraints.get(key, np.nan) for key in self.shape.limits)]


def _variable(kind: Any) -> Variable:
    if isinstance(kind, CategoricalDistribution):
        return Choice(range(len(kind.choices)))
    if _counts_steps(kind):
        return Integer(0, int(_encoded(kind, kind.high)))
    return (Integer if isinstance(kind, IntDistribution) else Real)(kind.low, kind.high, kind.log)


def _counts_steps(kind: Any) -> bool:
    return kind.step is not None and not kind.log


def _encoded(kind: Any, value: Any) -> float:
    if isinstance(kind, CategoricalDistribution):
        return kind.to_internal_repr(value)
    return float(round((value - kind.low) / kind.step) if _counts_steps(kind) else value)


def _decoded(kind: Any, value: Any) -> Any:
    if isinstance(kind, CategoricalDistribution):
        return kind.choices[value]
    return min(kind.low + value * kind.step, kind.high) if _counts_steps(kind) else value
