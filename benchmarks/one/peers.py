"""Other optimizers, on the terms that `auto` has.

Each works in the unit cube, starts at its centre, restarts from random points until the budget is spent, and
pays once for each distinct design. A value that did not arrive is replaced by the worst seen of that output.
"""

import warnings
from contextlib import suppress

import numpy as np
from scipy import optimize

#: A peer's design counts as feasible within this much, because local solvers converge from outside.
LENIENCE = 1e-6
FIRST_STEP = 0.25


class Finished(Exception):
    pass


class Meter:
    """Evaluates for a peer, and ends its run at the budget or the target."""

    def __init__(self, problem, budget, target):
        self.problem, self.budget, self.target = problem, budget, target
        self.n_var, self.n_ineq, self.n_eq = problem.n_var, problem.n_ineq, problem.n_eq
        #: For each design paid for, its objective if it is feasible and else infinity.
        self.values = []
        self._known, self._calls = {}, 0
        self._worst = np.full(1 + self.n_ineq + self.n_eq, np.nan)

    def __call__(self, u):
        """The objective, the inequalities, then the equalities."""
        definition = self.problem.definition
        x = definition.space.from_unit(np.nan_to_num(np.array([u], dtype=float)).clip(0, 1))
        self._calls += 1
        if self._calls > 500 * self.budget:  # it only repeats itself
            raise Finished
        if x.tobytes() not in self._known:
            values = self.problem.evaluate(x)
            y = np.hstack(values)[0]
            arrived = np.isfinite(y)
            feasible = arrived.all() and (definition.one_sided(values) <= LENIENCE).all()
            self.values.append(y[0] if feasible else np.inf)
            if self.values[-1] <= self.target or len(self.values) == self.budget:
                raise Finished
            self._worst = np.fmax(self._worst, np.where(arrived, y, np.nan))
            self._known[x.tobytes()] = np.where(arrived, y, np.nan_to_num(self._worst, nan=1e6))
        return self._known[x.tobytes()].copy()

    def objective(self, u):
        return float(self(u)[0])

    def one_sided(self, u):
        _, g, h = np.split(self(u), [1, 1 + self.n_ineq])
        tolerances = self.problem.definition.tolerances
        return np.concatenate([g, h - tolerances, -h - tolerances])


def _scipy(method, options, meter, start, units):
    def scaled(u):
        return meter(u) / units

    split = 1 + meter.n_ineq
    limits = [optimize.NonlinearConstraint(lambda u: scaled(u)[1:split], -np.inf, 0)] * bool(meter.n_ineq)
    limits += [optimize.NonlinearConstraint(lambda u: scaled(u)[split:], 0, 0)] * bool(meter.n_eq)
    options = {"method": method, "bounds": [(0, 1)] * meter.n_var, "constraints": limits, "options": options}
    optimize.minimize(lambda u: scaled(u)[0], start, **options)


def slsqp(meter, start, rng):
    """Its line search breaks down on a large objective, so that is divided by its first value."""
    units = np.ones(len(first := meter(start)))
    units[0] = max(abs(first[0]), 1)
    _scipy("SLSQP", {"maxiter": meter.budget, "ftol": 1e-10}, meter, start, units)


def cobyqa(meter, start, rng):
    _scipy("COBYQA", {"initial_tr_radius": FIRST_STEP, "maxfev": 10 * meter.budget}, meter, start, 1)


def cobyla(meter, start, rng):
    import nlopt

    solver = nlopt.opt(nlopt.LN_COBYLA, meter.n_var)
    solver.set_lower_bounds(0.0)
    solver.set_upper_bounds(1.0)
    solver.set_initial_step(FIRST_STEP)
    solver.set_xtol_abs(1e-7)
    solver.set_min_objective(lambda u, _: meter.objective(u))
    if n_con := meter.n_ineq + 2 * meter.n_eq:
        solver.add_inequality_mconstraint(
            lambda out, u, _: np.copyto(out, meter.one_sided(u)), np.zeros(n_con)
        )
    with suppress(nlopt.RoundoffLimited):
        solver.optimize(start)


def cma_es(meter, start, rng):
    import cma

    options = {"bounds": [0, 1], "verbose": -9, "seed": int(rng.integers(1, 2**31))}
    if meter.n_ineq + meter.n_eq:
        cma.fmin_con2(meter.objective, start, FIRST_STEP, lambda u: list(meter.one_sided(u)), options=options)
    else:
        cma.fmin2(meter.objective, start, FIRST_STEP, options=options)


def optuna_tpe(meter, start, rng):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=int(rng.integers(2**31))))
    study.enqueue_trial({f"u{axis}": value for axis, value in enumerate(start)})
    while True:
        trial = study.ask()
        u = [trial.suggest_float(f"u{axis}", 0, 1) for axis in range(meter.n_var)]
        for index, excess in enumerate(meter.one_sided(u)):
            trial.set_constraint(f"g{index}", float(excess))
        study.tell(trial, meter.objective(u))


PEERS = {"slsqp": slsqp, "cobyqa": cobyqa, "cobyla": cobyla, "cma-es": cma_es, "optuna": optuna_tpe}


def run_peer(name, problem, budget, target, seed):
    """The feasible objective of each design that the peer paid for, in order."""
    meter, rng = Meter(problem, budget, target), np.random.default_rng(seed)
    start = np.full(problem.n_var, 0.5)
    with suppress(Finished), warnings.catch_warnings(action="ignore"):
        while True:
            with suppress(np.linalg.LinAlgError):
                PEERS[name](meter, start, rng)
            start = rng.random(problem.n_var)
    return np.array(meter.values)
