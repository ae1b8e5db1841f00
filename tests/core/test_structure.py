"""What a search is told of the formulas' form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import parsimo as ps
from parsimo.core.smooth import SmoothFormulas

VARIABLES = {"x": ps.Real(1, 2, size=4), "n": ps.Integer(1, 5)}
DATA = {"m": [1.0, -2, 3, 4], "w": [1.0, 2, 3, 4]}


def taken_apart(**question):
    definition = ps.Problem(None, VARIABLES, data=DATA, **question).definition.sized({"y": 4})
    space, rng = definition.space, np.random.default_rng(0)
    X, Y = space.from_unit(rng.random((7, 5))), rng.normal(size=(7, definition.layout.width))
    values = definition.values(X, Y)
    whole = np.hstack([values.F * definition.signs, definition.one_sided(values)])
    return SmoothFormulas(definition, space), space.to_unit(X), Y, whole


@pytest.mark.parametrize(
    ("question", "counts"),
    [
        ({"minimize": "max(y)"}, [4]),
        ({"maximize": "min(y) / 2 - n"}, [4]),
        ({"maximize": "max(y)"}, [1]),
        ({"minimize": "a + 3 * max(abs(y - m) / w)"}, [8]),
        ({"minimize": "max(y) - min(y)"}, [16]),
        ({"minimize": "max(a, b, n) - -2 * abs(a)"}, [6]),
        ({"minimize": "max(abs(y) * m)"}, [4]),
        (
            {"minimize": "a", "constraints": ["abs(y) <= x", "min(y) >= a", "y == 1"]},
            [1, *[2] * 4, 4, *[1] * 8],
        ),
        ({"minimize": ["a", "sum(y)"], "constraints": "max(y) >= 1"}, [1, 1, 1]),
    ],
)
def test_each_column_is_the_highest_of_its_pieces(question, counts):
    formulas, U, Y, whole = taken_apart(**question)
    assert np.bincount(formulas.owners).tolist() == counts
    starts = np.cumsum([0, *counts[:-1]])
    assert_allclose(np.maximum.reduceat(formulas.pieces(U, Y), starts, axis=1), whole, atol=1e-12)


def test_limits_that_are_worked_out_together_keep_their_exact_values():
    limits = ["a <= 0.3", "y >= -0.1", "b >= 2", "a < 1", "1 >= b", "y <= m", "b <= 7", "a >= -1e-3"]
    definition = ps.Problem(None, VARIABLES, minimize="n", constraints=limits, data=DATA).definition.sized(
        {"y": 4}
    )
    X, Y = np.ones((3, 5)), np.random.default_rng(0).normal(size=(3, 6))
    values = definition.by_name(X, Y)
    assert len(definition.excesses) == 5
    assert (
        np.hstack([limit.excess(values) for limit in definition.limits]) == definition.values(X, Y).G
    ).all()


def test_pieces_read_integers_unrounded():
    formulas, U, Y, whole = taken_apart(minimize="a + n")
    assert_allclose(formulas.pieces(U + 0.01, Y), whole + 0.05)


@pytest.mark.parametrize(
    ("question", "count", "outer"),
    [
        ({"minimize": "sum((y - m)**2)"}, 4, lambda s: s),
        ({"minimize": "mean(w * (y - m)^2 / 3)"}, 4, lambda s: s),
        ({"minimize": "sum((y - m)**2 / m**2) + 0.1 * (a - 1)**2"}, 5, lambda s: s),
        ({"minimize": "sum(y**2 + a * a)"}, 8, lambda s: s),
        ({"minimize": "rms(log(x) - y)"}, 4, np.sqrt),
        ({"minimize": "rms(y)**2 + abs(a)**2"}, 5, lambda s: s),
        ({"minimize": "sqrt(a**2 + b**2) / 2"}, 2, lambda s: np.sqrt(s) / 2),
        ({"minimize": "(a**2 + b**2)**0.5"}, 2, np.sqrt),
        ({"maximize": "1 - sum((y - m)**2) / sum((m - mean(m))**2)"}, 4, lambda s: s / 21 - 1),
    ],
)
def test_a_sum_of_squares_gives_its_residuals(question, count, outer):
    formulas, U, Y, whole = taken_apart(**question)
    residuals = formulas.squares(U, Y)
    assert residuals.shape == (7, count)
    assert_allclose(outer((residuals**2).sum(axis=1)), whole[:, 0])


@pytest.mark.parametrize(
    "question",
    [
        {"minimize": "a"},
        {"maximize": "sum(y**2)"},
        {"minimize": "a**2 - b**2"},
        {"minimize": "sum(m * y**2)"},
        {"minimize": "sum(y**2) + a"},
        {"minimize": "(a**2 - 1)**-1"},
        {"minimize": "(sum(y**2) - 4)**3 + sum(y)"},
        {"minimize": ["sum(y**2)", "a"]},
    ],
)
def test_other_objectives_have_no_residuals(question):
    formulas, U, Y, _ = taken_apart(**question)
    assert formulas.squares(U, Y) is None
