"""The parts of `auto` for several objectives, each alone."""

import moocore
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import parsimo as ps
from parsimo.algorithms.auto.pareto.anchors import blocks
from parsimo.algorithms.auto.pareto.descent import Descent
from parsimo.algorithms.auto.pareto.front import Normalizer, representatives
from parsimo.algorithms.auto.pareto.hypervolume import Hypervolume
from parsimo.algorithms.auto.pareto.screening import Screening
from parsimo.operators.lattice import default_population, lattice
from parsimo.operators.reference_vectors import unit_rows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
OPTIMUM = np.array([0.3, 0.62, 0.71, 0.18, 0.44, 0.57])


def answered(probes, origin, function):
    """With the objectives that `function` gives, and no violation."""
    probes, X = probes.asked(origin, 1 + np.arange(len(probes.results)))
    return probes._replace(results=np.column_stack([function(X), np.zeros(len(X))]))


def descended(function, budget):
    """The best point, and the evaluations that it took."""
    descent, spent = Descent.at(np.full(6, 0.5), np.arange(6), np.zeros(6), np.array([1.0, 0]), 1e-12), 0
    while descent.phase != "finished" and spent < budget:
        spent += descent.probes.unasked()
        probes = answered(
            descent.probes, descent.origin, lambda U, d=descent: function(d.designs(U) - OPTIMUM)
        )
        descent = descent._replace(probes=probes).advanced(np.empty(0), budget - spent, workers=1)
    return descent.record, spent


def rippled(Z):
    return (Z**2 - np.cos(55 * Z)).sum(axis=1)


def test_a_descent_solves_a_quadratic_in_one_leap():
    best, spent = descended(lambda Z: Z**2 @ np.geomspace(1, 1e3, 6), 500)
    assert_allclose(best, OPTIMUM, atol=1e-9)
    assert spent <= 21


@pytest.mark.parametrize(
    "function",
    [
        rippled,
        lambda Z: rippled(Z @ np.kron(np.eye(3), [[0.9994, 0.035], [-0.035, 0.9994]])),
        lambda Z: np.log(1e-4 + (Z**2).sum(axis=1)),
        lambda Z: abs(Z).max(axis=1) + 0.2 * abs(Z).sum(axis=1),
        lambda Z: np.where((Z + OPTIMUM > 0.9).any(axis=1), np.nan, (Z**2).sum(axis=1)),
    ],
    ids=["rippled", "rippled and turned", "not additive", "kinked", "failing"],
)
def test_a_descent_finds_the_optimum(function):
    assert_allclose(descended(function, 900)[0], OPTIMUM, atol=0.02)


def screened(problem, seed, distort=lambda F: F):
    def objectives(U):
        return distort(problem.evaluate(U.clip(0, 1) * problem.bounds[:, 1]).F)

    rng = np.random.default_rng(seed)
    base = rng.uniform(0.45, 0.55, problem.n_var)
    screening, spent = Screening.at(base, np.append(objectives(base[None]), 0), 0 * base, rng), 0
    while screening.stage != "done":
        spent += screening.probes.unasked()
        screening = screening._replace(probes=answered(screening.probes, base, objectives)).advanced(1, rng)
    return screening, spent


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "distort",
    [
        lambda F: F * [1e6, 1e-6, 1] - [0, 1e-3, -500],
        lambda F: F * np.random.default_rng(F.view(np.uint64).ravel()).normal(1, 1e-3, F.shape),
        lambda F: F.round(4),
    ],
    ids=["wild units", "noise", "rounding"],
)
def test_screening_tells_positions_from_distances(distort, seed):
    screening = screened(ps.get_problem("dtlz2", shifted=True), seed, distort)[0]
    assert (screening.positions().tolist(), screening.link) == ([0, 1], -1)


@pytest.mark.parametrize("seed", range(3))
def test_screening_finds_lsmops_groups_and_link_in_half_a_sweep(seed):
    screening, spent = screened(ps.get_problem("lsmop1", shifted=True), seed)
    assert (screening.positions().tolist(), screening.link) == ([0, 1], 0)
    groups = sorted(blocks(screening.touches & screening.distances()[:, None]), key=lambda block: block[0][0])
    assert [(axes[0], len(axes)) for axes, _ in groups][:2] == [(2, 60), (62, 150)]
    assert spent < 150


@pytest.mark.parametrize("n_obj", [2, 3, 10, 15])
def test_strays_and_units_change_neither_the_scale_nor_the_pick(n_obj):
    front = unit_rows(lattice(n_obj, default_population(n_obj)))
    units = np.geomspace(1e-6, 1e6, n_obj)
    F = (np.vstack([front, 1000 * np.eye(n_obj)[1:]]) - 7) * units
    normalizer = Normalizer.of(F)
    assert_allclose(normalizer.scale, units, rtol=0.01)
    assert_array_equal(np.sort(representatives(F, normalizer)), np.arange(len(front)))


@pytest.mark.parametrize(("n_obj", "tolerance"), [(2, 1e-9), (3, 1e-9), (5, 0.3)])
def test_gains_in_volume_are_in_moocores_proportions(n_obj, tolerance):
    rng = np.random.default_rng(1)
    front, new = unit_rows(rng.random((20, n_obj))), 0.7 * unit_rows(rng.random((6, n_obj)))
    totals = np.array([moocore.hypervolume(np.vstack([front, z]), 1.5) for z in new])
    exact, volume = totals - moocore.hypervolume(front, 1.5), Hypervolume(front, 0.5, rng)
    gains = np.exp(volume.log_gains(new))
    assert_allclose(gains / gains.sum(), exact / exact.sum(), rtol=tolerance)
    assert np.diff(volume.log_gains(front[:1] + np.array([[0.2], [0.1]])))[0] > 0


def test_a_gap_that_will_get_two_more_points_is_split_in_thirds():
    volume = Hypervolume(np.array([[0.0, 1], [1, 0]]), 0.5, np.random.default_rng(0))
    assert_allclose(volume.evenly_placed(np.array([0.5, 0.5]), remaining=2), [1 / 3, 2 / 3])
