"""The CEC 2017 constrained suite of Wu, Mallipeddi and Suganthan, as its September 2024 release computes it.

Each formula takes y = x - shift and the problem's matrices, and returns f, the g (<= 0) and the h (= 0).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.errors import whole_number

from . import cec2017_data
from .built_in import BuiltIn, columns, variable_count
from .landscapes import ackley, griewank, rastrigin, rosenbrock, schwefel, sphere, total, valley

Outputs = tuple[Floats, list[Floats], list[Floats]]

BOUNDS = {4: 10, 5: 10, 6: 20, 7: 50, 9: 10, 19: 50, 28: 50}
MATRICES = {2: ["M"], 5: ["M1", "M2"]} | {number: ["M"] for number in range(21, 29)}
LARGEST_MATRIX = 5_000


def _times(M: Floats, y: Floats) -> Floats:
    """One product a row, so that a design's values do not depend on the batch that it comes in."""
    return np.asarray(M @ y[:, :, None])[:, :, 0]


def _prefix(v: Floats) -> Floats:
    return sphere(v.cumsum(axis=1))


def _ripple(v: Floats) -> Floats:
    return total(v**2 - 5000 * np.cos(0.1 * np.pi * v) - 4000)


def _product(v: Floats) -> Floats:
    """Kept finite: it can overflow from about 150 variables."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.nan_to_num(v.prod(axis=1)).clip(-1e300, 1e300))


def _f1(y: Floats) -> Outputs:
    return _prefix(y), [_ripple(y)], []


def _f2(y: Floats, M: Floats) -> Outputs:
    return _prefix(y), [_ripple(_times(M, y))], []


def _f3(y: Floats) -> Outputs:
    return _prefix(y), [_ripple(y)], [-total(y * np.sin(0.1 * np.pi * y))]


def _f4(y: Floats) -> Outputs:
    return rastrigin(y), [-total(y * np.sin(2 * y)), total(y * np.sin(y))], []


def _f5(y: Floats, M1: Floats, M2: Floats) -> Outputs:
    g = [total(z**2 - 50 * np.cos(2 * np.pi * z) - 40) for z in (_times(M1, y), _times(M2, y))]
    return rosenbrock(y), g, []


def _f6(y: Floats) -> Outputs:
    root = np.sin(2 * np.sqrt(abs(y)))
    waves = -np.sin(y), np.sin(np.pi * y), -np.cos(y), np.cos(np.pi * y), root, -root
    return rastrigin(y), [], [total(y * wave) for wave in waves]


def _f7(y: Floats) -> Outputs:
    s = total(y - 100 * np.cos(y / 2) + 100)
    return total(y * np.sin(y)), [], [s, -s]


def _f8(y: Floats) -> Outputs:
    return y.max(axis=1), [], [_prefix(y[:, ::2]), _prefix(y[:, 1::2])]


def _f9(y: Floats) -> Outputs:
    return y.max(axis=1), [_product(y[:, 1::2])], [valley(y[:, ::2])]


def _f10(y: Floats) -> Outputs:
    return y.max(axis=1), [], [_prefix(y), sphere(np.diff(y))]


def _f11(y: Floats) -> Outputs:
    return total(y), [_product(y)], [sphere(np.diff(y))]


def _f12(y: Floats) -> Outputs:
    return rastrigin(y), [4 - total(abs(y)), sphere(y) - 4], []


def _f13(y: Floats) -> Outputs:
    return rosenbrock(y), [rastrigin(y) - 100, total(y) - 2 * y.shape[1], 5 - total(y)], []


def _f14(y: Floats) -> Outputs:
    return ackley(y), [1 - abs(y[:, 0]) + sphere(y[:, 1:])], [sphere(y) - 4]


def _f15(y: Floats) -> Outputs:
    f = schwefel(y)
    return f, [sphere(y) - 100 * y.shape[1]], [np.cos(f) + np.sin(f)]


def _f16(y: Floats) -> Outputs:
    f = total(abs(y))
    s = np.cos(f) + np.sin(f)
    return f, [sphere(y) - 100 * y.shape[1]], [s**2 - np.exp(s) - 1 + np.e]


def _f17(y: Floats) -> Outputs:
    others = sphere(y)[:, None] - y**2
    return griewank(y), [1 - total(np.sign(abs(y) - others - 1))], [sphere(y) - 4 * y.shape[1]]


def _f18(y: Floats) -> Outputs:
    stepped = np.where(abs(y) < 0.5, y, np.trunc(2 * y + np.copysign(0.5, y)) / 2)
    h = 100 * valley(y) + (np.sin(np.pi * (y - 1)) ** 2).prod(axis=1)
    return rastrigin(stepped), [1 - total(abs(y)), sphere(y) - 100 * y.shape[1]], [h]


def _f19(y: Floats) -> Outputs:
    D, radii = y.shape[1], np.sqrt(y[:, :-1] ** 2 + y[:, 1:] ** 2)
    g = [10 * (D - 1) * np.exp(5) - 10 * total(np.exp(-0.2 * radii)), sphere(np.sin(2 * y)) - D / 2]
    return total(np.sqrt(abs(y)) + 2 * np.sin(y**3)), g, []


def _f20(y: Floats) -> Outputs:
    r, c = np.sqrt(y**2 + np.roll(y, -1, axis=1) ** 2), np.cos(total(y))
    f = total(0.5 + (np.sin(r) ** 2 - 0.5) / (1 + 0.001 * r) ** 2)
    return f, [c**2 - c / 4 - 1 / 8, np.exp(c) - np.exp(0.25)], []


def _rotated(formula: Callable[[Floats], Outputs], y: Floats, M: Floats) -> Outputs:
    return formula(_times(M, y))


FORMULAS: list[Callable[..., Outputs]] = [
    *(_f1, _f2, _f3, _f4, _f5, _f6, _f7, _f8, _f9, _f10, _f11),
    *(_f12, _f13, _f14, _f15, _f16, _f17, _f18, _f19, _f20),
    *(partial(_rotated, formula) for formula in (_f12, _f13, _f14, _f15, _f16, _f17, _f18, _f19)),
]


def _evaluate(formula: Callable[..., Outputs], instance: cec2017_data.Instance, X: Floats) -> Floats:
    f, g, h = formula(X - instance.shift, *instance.matrices)
    return columns(f, *g, *h)


def build(name: str, n_var: int | None = None, instance: int | None = None) -> BuiltIn:
    number = int(name.removeprefix("cec2017-f"))
    n_var = variable_count(n_var, 30, least=1)
    formula, bound, matrices = FORMULAS[number - 1], BOUNDS.get(number, 100), MATRICES.get(number, [])
    name = f"{name} D={n_var}"
    if instance is None:
        data = cec2017_data.official(number, n_var, matrices)
    else:
        instance = whole_number("instance", instance)
        if matrices:
            whole_number("n_var of a rotated problem", n_var, most=LARGEST_MATRIX)
        data = cec2017_data.generated(number, n_var, bound, matrices, instance)
        name = f"{name} instance={instance}"
    _, g, h = formula(np.zeros((1, n_var)), *data.matrices)
    return BuiltIn.define(
        name, partial(_evaluate, formula, data), [(-bound, bound)] * n_var, 1, len(g), len(h)
    )
