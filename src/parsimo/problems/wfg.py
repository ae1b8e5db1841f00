"""WFG1-9: Huband, Hingston, Barone and While, "A Review of Multiobjective Test Problems and a Scalable Test
Problem Toolkit", 2006.

Each problem transforms k position and l distance variables, scaled to [0, 1], and reduces them to M - 1
positions on a shape and one distance from it. The paper's piecewise linear maps are given by their knots.
"""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.errors import InputError

from . import fronts
from .built_in import BuiltIn, objective_count, sized_name, variable_count
from .landscapes import total

OPTIMUM = 0.35


def _shift_linear(y: Floats) -> Floats:
    return np.interp(y, [0, OPTIMUM, 1], [1, 0, 1])


def _shift_deceptive(y: Floats) -> Floats:
    return np.interp(y, [0, OPTIMUM - 0.001, OPTIMUM, OPTIMUM + 0.001, 1], [0.05, 1, 0, 1, 0.05])


def _shift_multimodal(y: Floats, hill: float) -> Floats:
    away = _shift_linear(y)
    return np.asarray((1 - np.cos(61 * np.pi * away) + hill * away**2) / (hill + 2))


def _bias_flat(y: Floats) -> Floats:
    return np.interp(y, [0, 0.75, 0.85, 1], [0, 0.8, 0.8, 1])


def _bias_by_earlier(y: Floats) -> Floats:
    """Raise each variable but the first to a power set by the mean of those before it."""
    means = y.cumsum(axis=1)[:, :-1] / np.arange(1, y.shape[1])
    return np.hstack([y[:, :1], y[:, 1:] ** np.interp(means, [0, 0.5, 1], [0.02, 1, 50])])


def _bias_by_later(y: Floats) -> Floats:
    return _bias_by_earlier(y[:, ::-1])[:, ::-1]


def _mean(y: Floats) -> Floats:
    return np.asarray(y.mean(axis=-1))


def _non_separable(y: Floats) -> Floats:
    """The sum of the values and of all their differences, which sorting gives without forming the pairs."""
    n, half = y.shape[-1], ceil(y.shape[-1] / 2)
    weights = 1 + 2 * (2 * np.arange(n) - n + 1)
    return total(np.sort(y) * weights / (half * (1 + 2 * n - 2 * half)))


def _transformed(number: int, y: Floats, k: int) -> tuple[Floats, Floats]:
    """The position and the distance variables, before they are reduced."""
    position, distance = y[:, :k], y[:, k:]
    match number:
        case 1:
            return position**0.02, _bias_flat(_shift_linear(distance)) ** 0.02
        case 2 | 3:
            return position, _non_separable(
                _shift_linear(distance).reshape(len(y), distance.shape[1] // 2, 2)
            )
        case 4:
            return _shift_multimodal(position, 10), _shift_multimodal(distance, 10)
        case 5:
            return _shift_deceptive(position), _shift_deceptive(distance)
        case 6:
            return position, _shift_linear(distance)
        case 7:
            return _bias_by_later(y)[:, :k], _shift_linear(distance)
        case 8:
            return position, _shift_linear(_bias_by_earlier(y)[:, k:])
    biased = _bias_by_later(y)
    return _shift_deceptive(biased[:, :k]), _shift_multimodal(biased[:, k:], 95)


def _mixed(x: Floats) -> Floats:
    return np.asarray(1 - x + np.sin(10 * np.pi * x) / (10 * np.pi))


def _disconnected(x: Floats) -> Floats:
    return np.asarray(1 - x * np.cos(5 * np.pi * x) ** 2)


LAST_OBJECTIVE: dict[int, Callable[[Floats], Floats]] = {1: _mixed, 2: _disconnected}


def _shape(number: int, position: Floats) -> Floats:
    if number in LAST_OBJECTIVE:
        angles = position * (np.pi / 2)
        shape = fronts.nested_products(1 - np.cos(angles), 1 - np.sin(angles))
        shape[:, -1] = LAST_OBJECTIVE[number](position[:, 0])
    else:
        shape = fronts.linear(position) if number == 3 else fronts.spherical(1 - position)
    return shape * _even_numbers(shape.shape[1])


def _even_numbers(count: int) -> Floats:
    """The upper bounds of the variables, and the scales of the objectives."""
    return np.arange(2, 2 * count + 1, 2, dtype=np.float64)


def _objectives(number: int, n_obj: int, k: int, X: Floats) -> Floats:
    high, groups = _even_numbers(X.shape[1]), (n_obj - 1, k // (n_obj - 1))
    position, distance = _transformed(number, X / high, k)
    position = position.reshape(len(X), *groups)
    if number == 1:
        weights = high[:k].reshape(groups)
        position, distance = (
            total(position * weights) / total(weights),
            total(distance * high[k:]) / total(high[k:]),
        )
    else:
        reduce = _non_separable if number in (6, 9) else _mean
        position, distance = reduce(position), reduce(distance)
    if number == 3:
        position[:, 1:] = distance[:, None] * (position[:, 1:] - 0.5) + 0.5
    return distance[:, None] + _shape(number, position)


def _convex_positions(directions: Floats) -> Floats:
    """The positions at which the convex shape meets each direction."""
    reach, positions = directions[:, 0], []
    for component in directions.T[1:]:
        wider = reach + component + np.sqrt(2 * reach * component)
        positions.append(np.arccos(1 - reach / wider) / (np.pi / 2))
        reach = wider
    return np.column_stack(positions[::-1])


def _front(number: int, n_obj: int) -> Floats:
    if number > 3:
        return fronts.spherical_front(n_obj) * _even_numbers(n_obj)
    along = np.linspace(0, 1, fronts.FRONT_SIZE)
    if number == 3:
        return _shape(number, np.column_stack([along, np.full((len(along), n_obj - 2), 0.5)]))
    position, last = _convex_positions(fronts.linear_front(n_obj)), LAST_OBJECTIVE[number]
    # The other objectives grow with the first position, so the last must reach a new low.
    lowest_before = np.minimum.accumulate(last(along))[np.searchsorted(along, position[:, 0]) - 1]
    return _shape(number, position[last(position[:, 0]) <= lowest_before])


def build(name: str, n_var: int | None = None, n_obj: int = 3) -> BuiltIn:
    number, n_obj = int(name.removeprefix("wfg")), objective_count(n_obj)
    k = max(2 * (n_obj - 1), 4)
    n_var = variable_count(n_var, k + 10, least=k + 1)
    if number in (2, 3) and n_var % 2:
        raise InputError(f"{name} pairs its variables, so n_var must be even. Use {n_var + 1}, not {n_var}.")
    return BuiltIn.define(
        sized_name(name, n_obj, n_var),
        partial(_objectives, number, n_obj, k),
        [(0, high) for high in _even_numbers(n_var).tolist()],
        n_obj,
        front=partial(_front, number, n_obj),
    )
