import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.problems import get_problem

import parsimo as ps
from parsimo.problems.pymoo import from_pymoo


def run(problem, budget=30):
    return ps.minimize(problem, budget, "random", study=None, progress=False)


@pytest.mark.parametrize("name", ["g1", "g5", "g11", "zdt1", "bnh", "sphere"])
def test_values_and_feasibility_are_those_of_pymoo(name):
    from pymoo.core.evaluator import Evaluator
    from pymoo.core.population import Population

    source = get_problem(name)
    history = run(source).history
    theirs = Evaluator().eval(source, Population.new(X=history.X))
    for key in "FGH":
        assert_allclose(getattr(history, key), theirs.get(key), rtol=1e-12)
    assert_array_equal(history.feasible, theirs.get("feas"))
    assert (source.xl <= history.X).all() and (source.xu >= history.X).all()


def test_an_elementwise_problem_is_called_once_a_design_and_may_fail():
    class Brittle(ElementwiseProblem):
        calls = 0

        def _evaluate(self, x, out):
            self.calls += 1
            if x[0] > 0.7:
                raise RuntimeError("mesh broke")
            out["F"], out["G"], out["H"] = [x[0], 1 - x[1]], x[1] - 0.5, 0.0

    source = Brittle(n_var=2, n_obj=2, n_ieq_constr=1, n_eq_constr=1, xl=0, xu=1)
    history = run(source).history
    assert source.calls == 30
    assert_array_equal(history.failed, history.X[:, 0] > 0.7)
    assert_array_equal(history.feasible, ~history.failed & (history.X[:, 1] <= 0.5))


@pytest.mark.parametrize(("vtype", "high", "designs"), [(int, 2, 9), (np.int32, 2.5, 9), (bool, 1, 4)])
def test_whole_variables_arrive_whole(vtype, high, designs):
    class Lookup(Problem):
        def _evaluate(self, X, out):
            assert X.dtype == (bool if vtype is bool else int)
            out["F"] = -X.sum(axis=1)

    result = run(Lookup(n_var=2, xl=0, xu=high, vtype=vtype))
    assert (len(np.unique(result.history.X, axis=0)), result.stop_reason) == (designs, "exhausted")
    assert result.best["f1"] == -2 * int(high)


def test_mixed_variables_keep_their_names_and_types():
    class Mixed(ElementwiseProblem):
        def _evaluate(self, x, out):
            assert [type(x[name]) for name in self.vars] == [bool, str, int, float]
            out["F"] = x["n"] + x["f1"] + x["on"] + (x["problem"] == "ti")
            out["G"] = 1 - x["f1"]

    kinds = {
        "on": Binary(),
        "problem": Choice(options=["al", "ti"]),
        "n": Integer(bounds=(1, 3)),
        "f1": Real(bounds=(0, 2)),
    }
    best = run(Mixed(vars=kinds, n_ieq_constr=1)).best
    assert best["f1"] >= 1
    assert best["_f1"] == best["n"] + best["f1"] + best["on"] + (best["problem"] == "ti")


def test_the_reference_front_is_pymoos_and_the_problem_pickles():
    source = get_problem("zdt1")
    problem = pickle.loads(pickle.dumps(from_pymoo(source)))
    assert_array_equal(problem.reference_front(), source.pareto_front())
    with pytest.raises(ps.InputError, match="no known front"):
        from_pymoo(Problem(n_var=1, xl=0, xu=1)).reference_front()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_var": 2}, "no box"),
        ({"n_var": 2, "xl": np.zeros(3), "xu": np.ones(3)}, "2 values"),
        ({"n_var": 2, "xl": 0, "xu": np.inf}, "x1.*finite"),
        ({"vars": {"w": Real()}}, '"w".*finite'),
    ],
)
def test_a_problem_without_a_box_is_refused(settings, message):
    with pytest.raises(ps.InputError, match=message):
        run(Problem(**settings))


def test_limits_turned_into_a_penalty_or_an_objective_are_evaluated():
    from pymoo.constraints.as_obj import ConstraintsAsObjective
    from pymoo.constraints.as_penalty import ConstraintsAsPenalty

    for wrapper in (ConstraintsAsPenalty, ConstraintsAsObjective):
        source = wrapper(get_problem("g6"))
        history = run(source, 5).history
        assert_allclose(
            history.F,
            source.evaluate(history.X, return_values_of=["F", "G", "H"], return_as_dictionary=True)["F"],
        )


def test_a_constraint_of_minus_infinity_is_met():
    class Slack(Problem):
        def _evaluate(self, X, out):
            out["F"], out["G"] = X[:, 0], np.where(X[:, 0] < 0.5, -np.inf, 1)

    history = run(Slack(n_var=1, n_ieq_constr=1, xl=0, xu=1)).history
    assert_array_equal(history.feasible, history.X[:, 0] < 0.5)
