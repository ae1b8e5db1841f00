import numpy as np
import pytest
from support import minimize

import parsimo as ps
from parsimo.report.findings import limit_findings
from parsimo.report.importance import importance
from parsimo.report.standing import Limits


def analysed(problem, budget):
    result = minimize(problem, budget)
    limits = Limits(result)
    found = importance(result, limits, limit_findings(result, limits))
    return {
        row.output: (row.fit, row.shares and dict(zip(found.variables, row.shares, strict=True)))
        for row in found.influences
    }


def test_shares_follow_the_variances_and_noise_backs_no_claim():
    rng = np.random.default_rng(0)

    def simulate(x, rate, kind, idle):
        return {"y": 2 * x + np.log10(rate) / 6, "z": (kind == "b") + 0.05 * x, "noise": rng.normal()}

    variables = {
        "x": ps.Real(0, 1),
        "rate": ps.Real(1e-6, 1, log=True),
        "kind": ps.Choice(list("abc")),
        "idle": ps.Integer(0, 9),
    }
    found = analysed(ps.Problem(simulate, variables, maximize="y", constraints=["z <= 1", "noise <= 9"]), 120)
    assert found["y"][0] > 0.95
    assert found["y"][1] == pytest.approx({"x": 0.8, "rate": 0.2, "kind": 0}, abs=0.08)
    assert found["z"][1]["kind"] > 0.6
    assert found["noise"][0] < 0.1 and found["noise"][1] is None


def test_few_variables_are_found_among_many_and_chance_finds_none():
    rng = np.random.default_rng(0)

    def fun(X):
        return np.column_stack([X[:, 700] + 4 * (X[:, 40] - 0.5) ** 2, rng.normal(size=len(X))])

    found = analysed(
        ps.Problem.from_function(fun, [(0, 1)] * 1_000, n_ineq=1, vectorized=True, noise=False), 200
    )
    assert found["f1"][0] > 0.9 and set(found["f1"][1]) == {"x41", "x701"}
    assert found["g1"][1] is None
