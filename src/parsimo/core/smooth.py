"""A definition's formulas as a search wants them: on the unit cube, smooth in X, and taken apart."""

import numpy as np

from . import structure
from .arrays import Floats
from .definition import Definition
from .space import Space


class SmoothFormulas:
    """`Run.pieces`, `Run.owners` and `Run.squares`."""

    def __init__(self, definition: Definition, space: Space) -> None:
        self._definition, self._space = definition, space
        objectives, signs = definition.objectives, definition.signs.tolist()
        self._signed = [(objective.value, sign) for objective, sign in zip(objectives, signs, strict=True)]
        self._signed += [(excess, 1.0) for excess in definition.excesses]
        self._sum = structure.sum_of_squares(*self._signed[0]) if len(objectives) == 1 else None

        counts = np.ones(len(objectives) + definition.n_ineq + 2 * len(definition.tolerances), np.intp)
        if definition.has_formulas and not definition.misfit:
            parts = self._parts(np.empty((0, len(space))), np.empty((0, definition.layout.width)))
            split = np.repeat([part.shape[2] for part in parts], [part.shape[1] for part in parts])
            counts[: len(split)] = split
        self.owners = np.repeat(np.arange(len(counts)), counts)
        self._has_kinks = len(self.owners) > len(counts)

    def _designs(self, U: Floats) -> Floats:
        return self._space.unrounded(U) if self._definition.uses_variables else U

    def _parts(self, X: Floats, Y: Floats) -> list[Floats]:
        values = self._definition.by_name(X, Y)
        with np.errstate(all="ignore"):
            return [structure.pieces(formula, sign, values) for formula, sign in self._signed]

    def pieces(self, U: Floats, Y: Floats) -> Floats:
        definition, X = self._definition, self._designs(U)
        if not self._has_kinks:
            values = definition.values(X, Y)
            return np.hstack([values.F * definition.signs, definition.one_sided(values)])
        columns = [part.reshape(len(Y), part.shape[1] * part.shape[2]) for part in self._parts(X, Y)]
        if definition.equalities:
            columns.append(definition.one_sided(definition.values(X, Y))[:, definition.n_ineq :])
        return np.hstack(columns)

    def squares(self, U: Floats, Y: Floats) -> Floats | None:
        if self._sum is None or self._definition.misfit or not self._definition.has_formulas:
            return None
        with np.errstate(all="ignore"):
            parts = structure.residuals(self._sum, self._definition.by_name(self._designs(U), Y))
        return None if parts is None else parts[:, 0]
