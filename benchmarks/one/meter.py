"""Evaluates for any method: it counts, times the simulator, and ends the run at the budget or the target."""

import time

import numpy as np


class Finished(Exception):
    pass


class Meter:
    def __init__(self, problem, budget, target, lenience):
        self.problem, self.budget, self.target, self._lenience = problem, budget, target, lenience
        #: For each evaluation paid for, its objective if it is feasible and else infinity.
        self.values = []
        self.simulator_seconds = 0.0
        self.definition = problem.definition

    def look(self, X):
        """Outputs and values that are not counted."""
        began = time.process_time()
        with np.errstate(all="ignore"):
            outcome = self.problem.simulate(X)
        if outcome.sizes and not self.definition.layout.sizes and not outcome.failures:
            self.definition = self.definition.sized(outcome.sizes)
        outcome.lay_out(self.definition.layout)
        values = self.definition.values(X, outcome.Y)
        self.simulator_seconds += time.process_time() - began
        return outcome, values

    def pay(self, x):
        outcome, values = self.look(x[None])
        arrived = not outcome.failures and np.isfinite(np.hstack(values)).all()
        feasible = arrived and (self.definition.one_sided(values) <= self._lenience).all()
        self.values.append(values.F[0, 0] if feasible else np.inf)
        if (feasible and self.values[-1] <= self.target) or len(self.values) == self.budget:
            raise Finished
        return outcome, values
