"""Evaluated points as algorithms see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Points:
    """Columns with one row a point: X in the unit cube, F minimized, and G <= 0 where a limit holds.

    An equality is two columns of G (see `Run.n_eq`). A warm start may bring rows from outside the cube.
    The arrays are shared with the study: never write to them.
    """

    id: Ints
    X: Floats
    F: Floats
    G: Floats
    tags: Mapping[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: Ints | Bools | slice | list[int]) -> "Points":
        tags = {name: values[rows] for name, values in self.tags.items()}
        return Points(self.id[rows], self.X[rows], self.F[rows], self.G[rows], tags)

    def __add__(self, other: "Points") -> "Points":
        return Points(
            np.concatenate([self.id, other.id]),
            np.concatenate([self.X, other.X]),
            np.concatenate([self.F, other.F]),
            np.concatenate([self.G, other.G]),
            {name: np.concatenate([self.tag(name), other.tag(name)]) for name in {**self.tags, **other.tags}},
        )

    @cached_property
    def violation(self) -> Floats:
        """The unscaled sum of the amounts by which limits are broken."""
        return total_violation(self.G)

    @property
    def feasible(self) -> Bools:
        return np.equal(self.violation, 0)

    def tag(self, name: str, default: float = np.nan) -> Floats:
        """What `propose` attached to each point under this name. Points from elsewhere get the default."""
        values = self.tags.get(name)
        return (
            np.full(len(self), float(default))
            if values is None
            else np.where(np.isnan(values), default, values)
        )


def total_violation(G: Floats) -> Floats:
    return np.asarray(np.maximum(G, 0).sum(axis=-1))
