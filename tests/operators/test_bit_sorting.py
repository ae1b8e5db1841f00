import moocore
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from parsimo.operators import bit_sorting, pareto

CLOUDS = {
    "scattered": lambda rng, shape: rng.normal(size=shape),
    "one front": lambda rng, shape: rng.dirichlet(np.ones(shape[1]), shape[0]),
    "many fronts": lambda rng, shape: rng.random((shape[0], 1)) + 0.01 * rng.random(shape),
    "a chain": lambda rng, shape: rng.random((shape[0], 1)) + np.zeros(shape),
    "ties and repeats": lambda rng, shape: rng.choice([-1e300, -0.0, 0.0, 1.0], shape),
    "all alike": lambda rng, shape: np.ones(shape),
}


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("shape", [(1, 5), (512, 5), (513, 2), (1700, 5), (1024, 15)])
def test_fronts_match_moocore(cloud, shape):
    F = CLOUDS[cloud](np.random.default_rng(0), shape)
    expected = moocore.pareto_rank(F)
    for ranks in bit_sorting.front_ranks(F), pareto.constrained_ranks(F):
        assert_array_equal(ranks, expected)
    for front in bit_sorting.undominated(F), pareto.non_dominated(F):
        assert_array_equal(front, expected == 0)
