"""The constrained DTLZ problems of Jain and Deb (NSGA-III, part II, 2014), with pymoo's radii."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats

from . import dtlz
from .built_in import BuiltIn, Formula, objective_count, sized_name, variable_count
from .landscapes import sphere, total


def _below_plane(F: Floats) -> Floats:
    return (F[:, -1] / 0.6 + total(F[:, :-1]) / 0.5 - 1)[:, None]


def _outside_shell(F: Floats) -> Floats:
    n_obj, squared = F.shape[1], sphere(F)[:, None]
    radius = 9 if n_obj < 5 else 12.5 if n_obj <= 12 else 15
    return (16 - squared) * (squared - radius**2)


def _inside_balls(F: Floats) -> Floats:
    """Balls around the corners of the front, and around its centre."""
    n_obj = F.shape[1]
    radius = {2: 0.2, 3: 0.4}.get(n_obj, 0.5)
    nearest = np.minimum(sphere(F) - 2 * F.max(axis=1) + 1, sphere(F - n_obj**-0.5))
    return np.asarray(nearest[:, None] - radius**2)


def _above_planes(F: Floats) -> Floats:
    return 1 - F - total(F)[:, None]


def _outside_ellipsoids(F: Floats) -> Floats:
    return 1 + 0.75 * F**2 - sphere(F)[:, None]


class Member(NamedTuple):
    constraints: Callable[[Floats], Floats]
    n_distance: int
    #: Turns the front without constraints into the front with them.
    front: Callable[[Floats], Floats] = lambda F: F


MEMBERS = {
    "c1-dtlz1": Member(_below_plane, 5),
    "c1-dtlz3": Member(_outside_shell, 10),
    "c2-dtlz2": Member(_inside_balls, 10, lambda F: F[_inside_balls(F)[:, 0] <= 0]),
    "c3-dtlz1": Member(_above_planes, 5, lambda F: F / (1 - _above_planes(F).max(axis=1, keepdims=True))),
    "c3-dtlz4": Member(
        _outside_ellipsoids, 5, lambda F: F / np.sqrt(1 - _outside_ellipsoids(F).max(axis=1, keepdims=True))
    ),
}


def _evaluate(objectives: Formula, constraints: Formula, X: Floats) -> Floats:
    F = objectives(X)
    return np.hstack([F, constraints(F)])


def _front(name: str, base: str, n_obj: int) -> Floats:
    return MEMBERS[name].front(dtlz.MEMBERS[base].front(n_obj))


def build(name: str, n_var: int | None = None, n_obj: int = 3, shifted: bool = False) -> BuiltIn:
    member, base, n_obj = MEMBERS[name], name.partition("-")[2], objective_count(n_obj)
    n_var = variable_count(n_var, n_obj - 1 + member.n_distance, least=n_obj)
    return BuiltIn.define(
        sized_name(name, n_obj, n_var, shifted),
        partial(_evaluate, dtlz.formula(base, n_var, n_obj, shifted), member.constraints),
        [(0, 1)] * n_var,
        n_obj,
        n_ineq=member.constraints(np.ones((1, n_obj))).shape[1],
        front=partial(_front, name, base, n_obj),
    )
