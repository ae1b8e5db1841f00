"""The parts of `auto` for one objective, each alone."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from parsimo.algorithms.auto.barrier import solve_quadratics
from parsimo.algorithms.auto.curvature import Curvature
from parsimo.algorithms.auto.evidence import Evidence
from parsimo.algorithms.auto.planes import Planes
from parsimo.algorithms.auto.relay import filled
from parsimo.algorithms.auto.stencil import NARROWEST, Stencil, finest_width
from parsimo.algorithms.auto.subproblem import solve
from parsimo.algorithms.auto.sweep import Prices, adds_up, combination
from parsimo.algorithms.auto.texture import NOISE_LINE, bumps, kinked, noise_levels
from parsimo.core.points import Points
from parsimo.models.quadratics import Quadratics
from parsimo.models.trend import fit_trend

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOW, HIGH = np.full(6, -0.5), np.full(6, 0.4)


def convex(seed, limits=-0.2):
    """An objective and three limits on six variables."""
    rng = np.random.default_rng(seed)
    value = np.array([3, limits, limits, limits])
    return Quadratics(
        value, rng.normal(size=(4, 6)), rng.random((4, 6)), rng.normal(size=(4, 2, 6)), rng.random((4, 2))
    )


def by_slsqp(model, low, high):
    return solve(
        lambda x: (model.predict(x[None])[0], model.gradient + model.bend(x)), low * 0, low, high, 60
    )


@pytest.mark.parametrize("solver", [solve_quadratics, by_slsqp])
@pytest.mark.parametrize("seed", range(4))
def test_model_solvers_match_scipy_whatever_the_units(solver, seed):
    model, units = convex(seed), np.array([10, 0.1, 1, 30])
    expected = minimize(
        lambda x: model.predict(x[None])[0, 0],
        np.zeros(6),
        bounds=np.column_stack([LOW, HIGH]),
        constraints={"type": "ineq", "fun": lambda x: -model.predict(x[None])[0, 1:]},
        tol=1e-12,
    )
    x, multipliers = solver(model.pick(np.arange(4), units), LOW, HIGH)
    assert_allclose(x, expected.x, atol=3e-3)
    assert_allclose(multipliers * units[1:] / units[0], expected.multipliers, atol=0.02)


@pytest.mark.parametrize("solver", [solve_quadratics, by_slsqp])
def test_model_solvers_break_a_limit_as_little_as_the_box_allows(solver):
    model = Quadratics.separable(np.array([0, 9.0]), np.array([[-1.0] * 6, [1.0] * 6]), np.zeros((2, 6)))
    low = np.append(HIGH[0], LOW[1:])  # the first axis is fixed
    assert_allclose(solver(model, low, HIGH).x, low, atol=1e-6)


def test_a_secant_and_a_value_are_taken_in_exactly():
    truth, step = convex(0), np.linspace(-1, 2, 6)
    guess = Quadratics.separable(truth.value, truth.gradient, truth.diagonal)
    assert_allclose(guess.with_secant(step, truth.bend(step)).bend(step), truth.bend(step))
    assert_allclose(guess.with_secant(step, truth.bend(step) * np.nan).bend(step), guess.bend(step))
    assert_allclose(
        guess.through(step, np.arange(4.0), step + 0.3).predict(step[None])[0], range(4), atol=1e-12
    )
    assert_allclose(truth.hessian(np.arange(4.0)) @ step, np.arange(4) @ truth.bend(step))


def test_a_stencil_is_exact_on_a_quadratic_with_uneven_missing_and_foreign_points():
    truth = convex(1)
    X = np.vstack([np.diag(np.linspace(0.1, 0.3, 6)), -0.2 * np.eye(6)[:4], np.full(6, 0.1)])
    stencil = Stencil.of(X, truth.predict(X) - truth.value, np.zeros(6))
    diagonals = np.array([truth.hessian(shares).diagonal() for shares in np.eye(4)])
    assert stencil.paired.tolist() == [True] * 4 + [False] * 2
    assert_allclose(stencil.curvature(0 * diagonals)[:, :4], diagonals[:, :4])
    assert_allclose(stencil.gradient(diagonals), truth.gradient)


@pytest.mark.parametrize(
    ("spoil", "least", "most"),
    [
        (lambda y, rng: y, NARROWEST, NARROWEST),
        (lambda y, rng: y.round(5), 2e-3, 2e-2),
        (lambda y, rng: y + rng.normal(0, 1e-3, y.shape), 2e-2, 0.1),
    ],
    ids=["exact", "six digits", "noisy"],
)
def test_the_stencil_is_as_fine_as_the_noise_allows(spoil, least, most):
    rng = np.random.default_rng(0)
    early, line = rng.random((7, 3)), 0.3 + np.append(0, NOISE_LINE[:5])[:, None] * np.ones(3)
    done = Points(np.arange(7), early, np.exp(early).sum(axis=1, keepdims=True), early[:, :0])
    run = SimpleNamespace(n_var=3, n_con=0, done=done, rules=lambda X: X[:, :0])
    assert least <= finest_width(line, spoil(np.exp(line).sum(axis=1, keepdims=True), rng), run) <= most


def test_the_combination_is_near_the_best_of_all_under_a_limit():
    prices, axes, regrets = Prices(np.zeros(1), np.full(1, 1e-4)), np.repeat(np.arange(5), 2), []
    for seed in range(20):
        changes = np.random.default_rng(seed).normal(size=(10, 2))
        options = [[np.zeros(2), *changes[axes == axis]] for axis in range(5)]
        best = prices.merits(np.array([sum(picks) for picks in itertools.product(*options)])).min()
        chosen = combination(np.zeros(2), changes, axes, prices)
        assert len(set(axes[chosen])) == len(chosen)
        regrets.append(1 - prices.merits(changes[chosen].sum(axis=0)) / best)
    assert np.median(regrets) < 1e-9 and np.mean(regrets) < 0.1


def test_one_combination_tells_whether_moves_add_up():
    X = np.vstack([np.zeros(3), np.eye(3), [1, 1, 0]])
    assert adds_up(X, np.exp(X).sum(axis=1, keepdims=True))
    assert not adds_up(X, np.exp(X.sum(axis=1, keepdims=True)))


def test_evidence_thins_a_distant_cluster_but_keeps_the_newest_point():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(0, 0.01, (5, 2)), rng.normal(0.5, 1e-4, (20, 2)), [0.9, 0.2], [5, 5]])
    kept = Evidence(np.arange(27), X, X).near(np.zeros(2), 9, newest=1).id
    assert sorted(kept[:5]) == [0, 1, 2, 3, 4] and kept[6:].tolist() == [25, 26]


def test_noise_is_measured_on_any_slope():
    places = np.linspace(0, 1e-7, 2000)
    Y = places[:, None] * [5e9, 0] + np.random.default_rng(0).normal(0, [0.1, 3], (2000, 2))
    Y[5] = np.nan
    assert_allclose(noise_levels(places, Y), [0.1, 3], rtol=0.06)


def test_a_line_tells_kinks_and_bumps_from_curves():
    t = np.linspace(-1, 1, 7)
    Y = np.column_stack([abs(t - 0.1) + 0.02 * t**2, (t - 0.1) ** 2, np.exp(t), t**2 + np.sin(8 * t), 3 * t])
    assert kinked(Y).tolist() == [True, False, False, False, False]
    assert (bumps(Y) > 0.01 * np.ptp(Y, axis=0))[1:].tolist() == [False, False, True, False]


def test_a_step_on_planes_runs_along_their_crease_up_to_a_limit():
    """The objective is |x - y| - x - y, and x + y must be at most 0.2."""
    planes = Planes.none(2, 2)
    for slope in ([0.0, -2], [-2.0, 0]):
        planes = planes.added(np.zeros(2), np.array([0, -0.2]), np.array([slope, [1, 1]]))
    step, multipliers = planes.best_step(np.zeros(1), 0.5, np.array([[-1.0, -1], [1, 1]]))
    assert_allclose(step, [0.1, 0.1], atol=1e-6)
    assert_allclose(planes.predict(step), [-0.2, 0], atol=1e-6)
    assert 0 < multipliers[0] < 1


def test_a_trend_sees_the_bowl_under_noise_and_knows_when_there_is_none():
    rng = np.random.default_rng(0)
    steps, bottom = rng.normal(0, 0.2, (300, 6)), rng.uniform(-0.2, 0.2, 6)
    bowl = np.sum(((steps - bottom) @ (np.eye(6) + 0.2)) ** 2, axis=1)
    trend, missed = fit_trend(steps, np.column_stack([bowl, 0 * bowl]) + rng.normal(0, 0.05, (300, 2)))
    assert_allclose(solve_quadratics(trend.pick(np.array([0]), np.ones(1)), LOW, HIGH).x, bottom, atol=0.03)
    assert missed[0] < 0.05 and missed[1] > 0.9


def test_probes_around_one_step_give_a_quadratics_slopes_at_another_on_its_line():
    model, run = convex(0), SimpleNamespace(rules=lambda X: X[:, :0])
    step, axes = np.linspace(-0.1, 0.2, 6), 1e-3 * np.eye(6)

    def evaluated(X):
        return Points(np.arange(len(X)), X, *np.hsplit(model.predict(X), [1]))

    both = np.vstack([axes, -axes])
    known = Curvature.first(Stencil.of(both, model.predict(both) - model.value, 0 * step), 0 * step, 1e-3)
    empty = Stencil(np.zeros((2, 6)), np.zeros((2, 4, 6)))
    stencil = filled(empty, 2.5 * step, evaluated(step[None]), evaluated(step + axes), known, run)
    assert_allclose(stencil.gradient(known.diagonal), model.gradient + model.bend(2.5 * step), atol=1e-7)
