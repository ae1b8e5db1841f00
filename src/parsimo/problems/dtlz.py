"""DTLZ1-7: Deb, Thiele, Laumanns and Zitzler, "Scalable Test Problems for Evolutionary Multiobjective
Optimization", 2005. The first M - 1 variables are positions on the front; the rest set the distance to it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats

from . import fronts
from .built_in import BuiltIn, Formula, objective_count, sized_name, variable_count
from .landscapes import sphere, total
from .shifts import shift


def _rugged(distance: Floats) -> Floats:
    z = distance - 0.5
    return 100 * total(1 + z**2 - np.cos(20 * np.pi * z))


def _on_sphere(position: Floats, g: Floats) -> Floats:
    return (1 + g[:, None]) * fronts.spherical(position)


def _on_curve(position: Floats, g: Floats) -> Floats:
    narrowed = (1 + 2 * g[:, None] * position) / (2 + 2 * g[:, None])
    narrowed[:, 0] = position[:, 0]
    return _on_sphere(narrowed, g)


class Member(NamedTuple):
    #: Of the position and the distance variables.
    objectives: Callable[[Floats, Floats], Floats]
    front: Callable[[int], Floats]
    n_distance: int = 10
    #: The best value of every distance variable.
    optimum: float = 0.5


# The magnitudes in DTLZ6 and DTLZ7 matter only when shifted, which moves their optimum off the bound.
MEMBERS = {
    "dtlz1": Member(
        lambda p, d: (1 + _rugged(d)[:, None]) / 2 * fronts.linear(p),
        partial(fronts.linear_front, scale=0.5),
        5,
    ),
    "dtlz2": Member(lambda p, d: _on_sphere(p, sphere(d - 0.5)), fronts.spherical_front),
    "dtlz3": Member(lambda p, d: _on_sphere(p, _rugged(d)), fronts.spherical_front),
    "dtlz4": Member(lambda p, d: _on_sphere(p**100, sphere(d - 0.5)), fronts.spherical_front),
    "dtlz5": Member(lambda p, d: _on_curve(p, sphere(d - 0.5)), fronts.curve_front),
    "dtlz6": Member(lambda p, d: _on_curve(p, total(abs(d) ** 0.1)), fronts.curve_front, optimum=0),
    "dtlz7": Member(
        lambda p, d: fronts.disconnected(p, 9 * abs(d).mean(axis=1)), fronts.disconnected_front, 20, optimum=0
    ),
}


def _objectives(name: str, n_obj: int, X: Floats) -> Floats:
    return MEMBERS[name].objectives(X[:, : n_obj - 1], X[:, n_obj - 1 :])


def formula(name: str, n_var: int, n_obj: int, shifted: bool) -> Formula:
    plain = partial(_objectives, name, n_obj)
    start = MEMBERS[name].optimum - 0.15
    return shift(plain, np.ones(n_var), n_obj - 1, stretch=1, start=start, spread=0.2) if shifted else plain


def build(name: str, n_var: int | None = None, n_obj: int = 3, shifted: bool = False) -> BuiltIn:
    n_obj = objective_count(n_obj)
    n_var = variable_count(n_var, n_obj - 1 + MEMBERS[name].n_distance, least=n_obj)
    return BuiltIn.define(
        sized_name(name, n_obj, n_var, shifted),
        formula(name, n_var, n_obj, shifted),
        [(0, 1)] * n_var,
        n_obj,
        front=partial(MEMBERS[name].front, n_obj),
    )
