import numpy as np
import pytest
from numpy.testing import assert_allclose
from pymoo.util.ref_dirs import get_reference_directions

from parsimo.operators.lattice import default_population, divisions, lattice, lattice_size


@pytest.mark.parametrize(
    ("n_obj", "population", "layers", "front_size"),
    [
        (3, 105, (13, 0), 9870),
        (5, 210, (6, 0), 8855),
        (6, 132, (4, 1), 8568),
        (8, 156, (3, 2), 6435),
        (10, 275, (3, 2), 7007),
        (15, 135, (2, 1), 6120),
    ],
)
def test_sizes_follow_the_published_protocol(n_obj, population, layers, front_size):
    assert default_population(n_obj) == population
    assert divisions(n_obj, population) == layers
    assert lattice(n_obj, 10_000).shape == (front_size, n_obj)


def test_two_layers_match_pymoo():
    outer = get_reference_directions("das-dennis", 8, n_partitions=3)
    inner = get_reference_directions("das-dennis", 8, n_partitions=2, scaling=0.5)
    expected = np.vstack([outer, inner]).clip(min=1e-6)
    assert_allclose(np.unique(lattice(8, 156).round(9), axis=0), np.unique(expected.round(9), axis=0))


@pytest.mark.parametrize("n_obj", range(2, 51))
def test_every_default_population_is_a_whole_lattice(n_obj):
    size = default_population(n_obj)
    points = lattice(n_obj, size)
    assert 50 <= size <= 300
    assert len(np.unique(points, axis=0)) == size == lattice_size(n_obj, size)
    assert_allclose(points.sum(axis=1), 1, atol=1e-4)


def test_a_tiny_request_still_gives_the_corners():
    assert sorted(lattice(4, 1).argmax(axis=1)) == [0, 1, 2, 3]
    assert lattice(1, 100).tolist() == [[1]]
