"""Named values, some of them arrays, side by side in the columns of one table."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from .arrays import Floats


class Layout:
    """`sizes` has the lengths of the arrays. Every other name takes one column."""

    def __init__(self, names: Iterable[str], sizes: Mapping[str, int] | None = None) -> None:
        self.names = list(names)
        self.sizes = {name: sizes[name] for name in self.names if name in sizes} if sizes else {}
        self.width = len(self.names) + sum(self.sizes.values()) - len(self.sizes)

    @cached_property
    def slices(self) -> dict[str, slice]:
        slices, end = {}, 0
        for name in self.names:
            start, end = end, end + self.sizes.get(name, 1)
            slices[name] = slice(start, end)
        return slices

    @cached_property
    def labels(self) -> list[str]:
        """The name of each column: `mass`, `stress[0]`, `stress[1]`."""
        return [label for name in self.names for label in labels_of(name, self.sizes.get(name))]

    def split(self, table: Floats) -> dict[str, Floats]:
        """Views by name. An array has its elements on the last axis, which a scalar lacks."""
        return {
            name: table[..., columns if name in self.sizes else columns.start]
            for name, columns in self.slices.items()
        }

    def row(self, values: Floats) -> dict[str, Any]:
        """One row by name, as floats and new arrays."""
        if not self.sizes:
            return dict(zip(self.names, values.tolist(), strict=True))
        return {name: part.copy() if part.ndim else part.item() for name, part in self.split(values).items()}


def labels_of(name: str, size: int | None) -> list[str]:
    return [name] if size is None else [f"{name}[{i}]" for i in range(size)]
