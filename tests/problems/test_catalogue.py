"""What every built-in problem promises."""

import pickle

import moocore
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import parsimo as ps
from parsimo.operators.lattice import default_population, lattice
from parsimo.problems import PROBLEMS
from parsimo.problems.catalogue import SUITES

SCALABLE = [name for suite in ("dtlz", "lsmop", "cdtlz", "wfg") for name in SUITES[suite]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PROBLEMS)
def test_pickles_and_evaluates_rows_as_it_does_batches(name):
    problem = ps.get_problem(name, instance=1 if name in SUITES["cec2017"] else None)
    low, high = problem.bounds.T
    X = np.vstack([low, high, np.random.default_rng(0).uniform(low, high, (5, problem.n_var))])
    batch = np.hstack(problem.evaluate(X))
    copy = pickle.loads(pickle.dumps(problem))
    assert np.isfinite(batch).all()
    assert_allclose(np.vstack([np.hstack(copy.evaluate(x)) for x in X]), batch, rtol=1e-12, atol=1e-12)
    assert problem.evaluate(X[:0]).F.shape == (0, problem.n_obj)
    assert (copy.name, copy.best_known) == (problem.name, problem.best_known)


def test_names_tell_variants_apart():
    variants = [
        ps.get_problem("dtlz2"),
        ps.get_problem("dtlz2", shifted=True),
        ps.get_problem("dtlz2", n_var=20),
        ps.get_problem("dtlz2", n_var=12, n_obj=4),
        ps.get_problem("cec2017-f1", instance=1),
        ps.get_problem("cec2017-f1", instance=2),
    ]
    assert len({problem.name for problem in variants}) == len(variants)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("dtlz22", {}, 'Did you mean "dtlz2"'),
        ("dtlz2", {"n_obj": 1}, "at least 2"),
        ("dtlz2", {"n_var": 2}, "at least 3"),
        ("dtlz2", {"instance": 1}, "cannot take instance=1"),
        ("dtlz2", {"shifted": "no"}, "True or False"),
        ("lsmop1", {"n_var": 20}, "at least 27"),
        ("wfg2", {"n_var": 15}, "must be even"),
        ("wfg4", {"shifted": True}, "cannot take shifted"),
        ("bnh", {"n_var": 3}, "has no options"),
        ("cec2017-f1", {"n_var": 12}, "generated instance"),
        ("cec2017-f1", {"instance": 0}, "at least 1"),
        ("cec2017-f1", {"instance": 1, "n_obj": 2}, "cannot take n_obj=2"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.get_problem(name, **options)


def test_a_size_that_the_problem_has_is_accepted():
    assert ps.get_problem("BNH", n_var=2, n_obj=2).name == "bnh"


@pytest.mark.parametrize(("n_obj", "floors"), [(3, (0.038, 0.0503)), (10, (0.219, 0.422))])
def test_the_lattice_scores_the_known_floor(n_obj, floors):
    W = lattice(n_obj, default_population(n_obj))
    placed = {"lsmop1": W, "dtlz2": W / np.linalg.norm(W, axis=1, keepdims=True)}
    scores = [ps.igd(F, ps.get_problem(name, n_obj=n_obj).reference_front()) for name, F in placed.items()]
    assert_allclose(scores, floors, rtol=3e-3)


@pytest.mark.parametrize("name", SCALABLE)
def test_fronts_stay_small_with_many_objectives(name):
    front = ps.get_problem(name, n_obj=14).reference_front()
    assert front.shape[1] == 14
    assert 100 < len(front) <= 20_000
    assert np.isfinite(front).all()


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("name", [name for name in SUITES["dtlz"] if name != "dtlz6"])
def test_optimal_dtlz_designs_cover_the_front(name, shifted):
    problem = ps.get_problem(name, shifted=shifted)
    j = np.arange(1, problem.n_var + 1)
    V = np.tile(
        0.15 + 0.2 * (j * (5**0.5 - 1) / 2 % 1) if shifted else j * 0 + (name != "dtlz7") / 2, (1600, 1)
    )
    V[:, :2] = (np.indices((40, 40)).reshape(2, -1).T / 39) ** (0.01 if name == "dtlz4" else 1)
    X = np.where(shifted & (j * 2**0.5 % 1 < 0.5), 1 - V, V)
    assert ps.igd(problem.evaluate(X).F, problem.reference_front()[::10]) < 0.04


@pytest.mark.parametrize("name", ["wfg2", "wfg3", "wfg6"])
def test_optimal_wfg_designs_cover_the_front(name):
    problem = ps.get_problem(name)
    U = np.full((401 * 41, problem.n_var), 0.35)
    first, second = np.indices((401, 41)).reshape(2, -1) / [[400], [40]]
    U[:, :4] = np.column_stack([first, first * (name != "wfg6"), second, second * (name != "wfg6")])
    assert ps.igd(problem.evaluate(U * problem.bounds[:, 1]).F, problem.reference_front()[::10]) < 0.03


@pytest.mark.parametrize("name", ["bnh", "srn", "tnk", "osy", "water-resource", "wfg1", "wfg2", "c3-dtlz4"])
def test_no_feasible_design_beats_the_front(name):
    problem = ps.get_problem(name)
    values = problem.evaluate(np.random.default_rng(0).uniform(*problem.bounds.T, (5000, problem.n_var)))
    front = problem.reference_front()[::5]
    together = np.vstack([front, values.F[(values.G <= 0).all(axis=1)]])
    assert moocore.is_nondominated(together)[: len(front)].all()


@pytest.mark.parametrize(
    ("name", "reference", "published"),
    [
        ("bnh", (140, 50), 5256.0),
        ("srn", (301, 72), 62385.9),
        ("tnk", (3, 3), 8.0474),
        ("osy", (0, 386), 100577),
    ],
)
def test_fronts_slightly_exceed_the_hypervolume_published_for_samo_cobra(name, reference, published):
    assert published < ps.hypervolume(ps.get_problem(name).reference_front(), reference) < 1.03 * published


@pytest.mark.parametrize("name", ["c3-dtlz1", "c3-dtlz4"])
def test_c3_fronts_lie_on_their_constraints(name):
    from pymoo.problems.many.cdtlz import constraint_c3_linear, constraint_c3_spherical

    constraint = constraint_c3_linear if name == "c3-dtlz1" else constraint_c3_spherical
    assert_allclose(constraint(ps.get_problem(name).reference_front()).max(axis=1), 0, atol=1e-12)


def test_generated_instances_repeat_and_differ():
    X = np.ones((1, 7))
    first, again, other = (ps.get_problem("cec2017-f21", 7, instance=k).evaluate(X).F for k in (1, 1, 2))
    assert_array_equal(first, again)
    assert first != other
