"""An array that is appended to."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

_RESERVED_BYTES = 2**31


class Growing:
    """Appends rows in amortized constant time. A view stays valid after later appends."""

    def __init__(self, *row_shape: int, dtype: DTypeLike = float) -> None:
        self._buffer = np.empty((0, *row_shape), dtype)
        self.view: NDArray[Any] = self._buffer

    def __len__(self) -> int:
        return len(self.view)

    def reserve(self, rows: int) -> None:
        """Make room ahead, as far as is sure to be granted. Pages cost no memory until they are written."""
        row_bytes = self._buffer.itemsize * math.prod(self._buffer.shape[1:])
        self._resize(min(rows, _RESERVED_BYTES // max(row_bytes, 1)))

    def _resize(self, rows: int) -> None:
        if rows > len(self._buffer):
            self._buffer = np.empty((rows, *self._buffer.shape[1:]), self._buffer.dtype)
            self._buffer[: len(self)] = self.view
            self.view = self._buffer[: len(self)]

    def append(self, rows: ArrayLike, count: int) -> None:
        """Add `count` rows, to which `rows` is broadcast."""
        size = len(self.view)
        if size + count > len(self._buffer):
            self._resize(max(size + count, 2 * size, 64))
        self._buffer[size : size + count] = rows
        self.view = self._buffer[: size + count]
