"""LSMOP1-9: Cheng, Jin, Olhofer and Sendhoff, "Test Problems for Large-Scale Multiobjective and
Many-Objective Optimization", 2017, with the group sizes of PlatEMO 4.15.
"""

from functools import partial
from itertools import accumulate
from math import ceil

import numpy as np

from parsimo.core.arrays import Floats

from . import fronts
from .built_in import BuiltIn, Formula, objective_count, sized_name, variable_count
from .landscapes import ackley, griewank, rastrigin, rosenbrock, schwefel, sphere, total
from .shifts import shift

BLOCKS = 5
#: The landscapes of the odd-numbered and the even-numbered groups.
LANDSCAPES = {
    1: (sphere, sphere),
    2: (griewank, schwefel),
    3: (rastrigin, rosenbrock),
    4: (ackley, griewank),
    5: (sphere, sphere),
    6: (rosenbrock, schwefel),
    7: (ackley, rosenbrock),
    8: (griewank, sphere),
    9: (sphere, ackley),
}


def _objectives(number: int, block_sizes: list[int], linkage: Floats, X: Floats) -> Floats:
    n_obj = len(block_sizes)
    position, pull = X[:, : n_obj - 1], 10 * X[:, :1]
    g = np.empty((len(X), n_obj))
    start = n_obj - 1
    for i, size in enumerate(block_sizes):
        group = slice(start, start := start + BLOCKS * size)
        z = (linkage[group] * X[:, group] - pull).reshape(len(X), BLOCKS, size)
        g[:, i] = total(LANDSCAPES[number][i % 2](z)) / (BLOCKS * size)
    if number <= 4:
        return (1 + g) * fronts.linear(position)
    if number == 9:
        return fronts.disconnected(position, total(g))
    g[:, :-1] += g[:, 1:]
    return (1 + g) * fronts.spherical(position)


def build(name: str, n_var: int | None = None, n_obj: int = 3, shifted: bool = False) -> BuiltIn:
    number, n_obj = int(name.removeprefix("lsmop")), objective_count(n_obj)
    chaos = np.array(list(accumulate(range(n_obj - 1), lambda c, _: 3.8 * c * (1 - c), initial=0.342)))
    shares = chaos / chaos.sum()
    # With fewer variables, the smallest group would be empty.
    n_var = variable_count(n_var, 100 * n_obj, least=ceil(BLOCKS / shares.min()) + n_obj - 1)
    block_sizes = (shares * (n_var - n_obj + 1) / BLOCKS).astype(int).tolist()
    along = np.arange(1, n_var + 1) / n_var
    linkage = 1 + (along if number <= 4 else np.cos(along * np.pi / 2))
    high = np.where(np.arange(n_var) < n_obj - 1, 1.0, 10.0)

    formula: Formula = partial(_objectives, number, block_sizes, linkage)
    if shifted:
        formula = shift(formula, high, n_obj - 1, stretch=20, start=-1, spread=8)
    front = (fronts.linear_front, fronts.spherical_front, fronts.disconnected_front)[(number - 1) // 4]
    bounds = [(0, bound) for bound in high.tolist()]
    return BuiltIn.define(
        sized_name(name, n_obj, n_var, shifted), formula, bounds, n_obj, front=partial(front, n_obj)
    )
