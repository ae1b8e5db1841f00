"""`auto` on outputs of thousands of elements, against exact solutions."""

import numpy as np
import pytest
from scipy.optimize import linprog
from support import minimize

import parsimo as ps

PEAKS = np.exp(-(((np.linspace(0, 1, 3000)[:, None] - np.linspace(0, 1, 5)) / 0.2) ** 2))
MEASURED = PEAKS @ [1.0, 4, 2, 3, 1.5] + 0.01 * np.random.default_rng(0).normal(size=3000)
ONES = np.ones((3000, 1))


def least_squares():
    return np.sqrt(np.linalg.lstsq(PEAKS, MEASURED)[1][0] / 3000)


def least_worst_error():
    return linprog([0] * 5 + [1], np.block([[PEAKS, -ONES], [-PEAKS, -ONES]]), np.r_[MEASURED, -MEASURED]).fun


def least_cover():
    return linprog([1] * 5, -PEAKS, -MEASURED, bounds=(0.25, 9)).fun


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("question", "exact"),
    [
        ({"minimize": "rms(y - measured)"}, least_squares),
        ({"minimize": "max(abs(y - measured))"}, least_worst_error),
        ({"minimize": "sum(x**2)", "constraints": "y >= measured"}, least_cover),
    ],
)
def test_thousands_of_elements_take_few_evaluations(question, exact, seed):
    variables = {"x": ps.Real(0.5, 3, size=5)}
    problem = ps.Problem(lambda x: {"y": PEAKS @ x**2}, variables, data={"measured": MEASURED}, **question)
    result = minimize(problem, 40, "auto", seed=seed, target=1.01 * exact())
    assert result.stop_reason == "target"
