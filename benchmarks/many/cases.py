"""The problems on which `auto` is measured with several objectives."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import parsimo as ps
from parsimo.cli.study_file import read_study
from parsimo.operators.lattice import default_population, lattice
from parsimo.operators.reference_vectors import unit_rows
from parsimo.problems.built_in import BuiltIn
from parsimo.problems.shifts import shift

PAPER_OBJECTIVES = (3, 6, 8, 10)
#: The least IGD in each row of Tables I and II of Liang, Li and Wan, for the plain problems. One cell that
#: repeats its neighbour digit for digit (RM-MEDA on LSMOP3 with 6 objectives) is left out.
PUBLISHED = {
    "lsmop1": (0.8966, 0.9554, 0.9894, 0.9806),
    "lsmop2": (0.08204, 0.21282, 0.249, 0.23517),
    "lsmop3": (4.987, 5.0498, 3.7771, np.inf),
    "dtlz1": (10.579, 7.5789, 16.419, 17.714),
    "dtlz2": (0.092858, 0.52301, 0.72121, 0.75562),
    "dtlz3": (134.38, 258.72, 291.48, 260.22),
    "dtlz4": (0.27209, 0.69616, 0.75503, 0.76855),
}
#: The reference point, and SAMO-COBRA's published hypervolume at 40 evaluations a variable.
SAMO_COBRA = {
    "bnh": ([140, 50], 5256.0),
    "srn": ([301, 72], 62385.9),
    "tnk": ([3, 3], 8.0474),
    "osy": ([0, 386], 100577),
    "car-side-impact": ([42, 4.5, 13], 27.800),
}


class Case(NamedTuple):
    name: str
    n_obj: int
    variant: str = "plain"
    budget: int = 0
    n_var: int | None = None

    def evaluations(self):
        return self.budget or 15 * default_population(self.n_obj)

    def problem(self, seed):
        if self.name == "opamp":
            return read_study(Path(__file__).parents[2] / "examples/opamp/opamp-front.toml").problem
        if self.name in SAMO_COBRA:
            return ps.get_problem(self.name)
        return variant(self.name, self.n_obj, self.variant, seed, self.n_var)

    def by_volume(self):
        return self.name in ("opamp", *SAMO_COBRA)

    def score(self, problem, F):
        """A hypervolume where the case is judged by one, else the IGD. Rows of NaN do not count."""
        if self.name == "opamp":
            F = F[~np.isnan(F).any(axis=1)]
            return ps.hypervolume(
                np.column_stack([np.log10(F[:, 0]), -np.log10(-F[:, 1]), F[:, 2] / 20]), [1, 0, -3]
            )
        if self.name in SAMO_COBRA:
            return ps.hypervolume(F, SAMO_COBRA[self.name][0])
        return ps.igd(F, ps.get_problem(self.name, n_obj=self.n_obj).reference_front())

    def label(self):
        variant, size = [self.variant] * (self.variant != "plain"), [f"D={self.n_var}"] * bool(self.n_var)
        return " ".join([self.name, *variant, *size, f"M={self.n_obj}"])

    def floor(self):
        """The IGD of the lattice directions placed on the front."""
        front = self.problem(0).reference_front()
        weights = lattice(self.n_obj, default_population(self.n_obj))
        return ps.igd(
            unit_rows(weights) if np.ptp(front.sum(axis=1)) > 0.01 else weights * front.max(), front
        )

    def published(self):
        return PUBLISHED[self.name][PAPER_OBJECTIVES.index(self.n_obj)] if self.variant == "plain" else np.inf


def variant(name, n_obj, kind, instance, n_var=None):
    """The kinds after "plain" and "shifted" start from the shifted problem, and differ with `instance`.

    rotated: the distance variables are rotated about their optimum.
    turned 5: the same by 5 degrees, in each of as many random orthogonal planes as there are.
    mixed: all variables are rotated about the middle of the box and clipped.
    noisy: each objective is multiplied by 1 + 0.001 times a standard normal.
    shuffled: the variables come in a random order.
    """
    plain = ps.get_problem(name, n_obj=n_obj, n_var=n_var)
    if kind == "plain":
        return plain
    shifted = ps.get_problem(name, n_obj=n_obj, n_var=n_var, shifted=True)
    rng, high, bounds = np.random.default_rng([7, instance]), plain.bounds[:, 1], plain.bounds
    if kind == "shifted":
        return shifted
    if kind == "rotated" or kind.startswith("turned"):
        lsmop, rotation = name.startswith("lsmop"), _rotation(plain.n_var - n_obj + 1, rng)
        if kind != "rotated":
            angle = np.radians(float(kind.removeprefix("turned")))
            turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
            rotation = rotation @ np.kron(np.eye(len(rotation) // 2), turn) @ rotation.T
        rotated = partial(_rotated, plain.function, rotation, lsmop)
        formula = shift(rotated, high, n_obj - 1, *((20, -1, 8) if lsmop else (1, 0.35, 0.2)))
    elif kind == "mixed":
        formula = partial(_mixed, shifted.function, _rotation(plain.n_var, rng), high)
    elif kind == "noisy":
        noisy = partial(_noisy, shifted.function, rng)
        return ps.Problem.from_function(noisy, bounds.tolist(), n_obj, vectorized=True)
    else:
        order = rng.permutation(plain.n_var)
        formula, bounds = (lambda X: shifted.function(X[:, np.argsort(order)])), bounds[order]
    return BuiltIn.define(f"{name} {kind}", formula, bounds.tolist(), n_obj, front=plain.reference_front)


def _rotation(size, rng):
    Q, R = np.linalg.qr(rng.normal(size=(size, size)))
    return Q * np.sign(R.diagonal())


def _rotated(formula, rotation, lsmop, Y):
    n_var, first = Y.shape[1], Y.shape[1] - len(rotation)
    optimum = 10 * Y[:, :1] / (1 + np.arange(first + 1, n_var + 1) / n_var) if lsmop else 0.5  # of LSMOP1-4
    return formula(np.hstack([Y[:, :first], optimum + (Y[:, first:] - optimum) @ rotation]))


def _mixed(formula, rotation, high, X):
    return formula(high * (0.5 + (X / high - 0.5) @ rotation).clip(0, 1))


def _noisy(formula, rng, X):
    F = formula(X)
    return F * (1 + 0.001 * rng.normal(size=F.shape))


PAPER = [
    Case(name, n_obj, kind)
    for name in PUBLISHED
    for n_obj in PAPER_OBJECTIVES
    for kind in ("plain", "shifted")
]
BEYOND = [
    *(Case(name, 3, "rotated") for name in ("dtlz1", "dtlz3", "lsmop1")),
    Case("dtlz3", 10, "rotated"),
    *(Case(name, 3, "mixed") for name in ("dtlz2", "dtlz3", "lsmop1")),
    Case("dtlz2", 10, "mixed"),
    *(Case(name, 3, "noisy") for name in ("dtlz2", "dtlz3", "lsmop1")),
    Case("dtlz7", 3),
    *(Case(f"wfg{number}", 3) for number in range(4, 10)),
    Case("wfg4", 10),
    Case("wfg9", 10),
    *(Case(f"lsmop{number}", 3, "shifted") for number in range(4, 10)),
    Case("dtlz2", 15, "shifted"),
    Case("lsmop1", 3, "shuffled"),
    Case("lsmop1", 3, "shifted", n_var=5000),
    Case("dtlz2", 3, "mixed", budget=30_000),
]
CONSTRAINED = [
    Case(name, len(reference), budget=40 * ps.get_problem(name).n_var)
    for name, (reference, _) in SAMO_COBRA.items()
]
OPAMP = [Case("opamp", 3, budget=300)]
