"""An array that is appended to."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Growing:
    """Appends rows in amortized constant time. A view stays valid after later appends."""

    def __init__(self, *row_shape: int, dtype: DTypeLike = float) -> None:
        self._buffer = np.empty((0, *row_shape), dtype)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def view(self) -> NDArray[Any]:
        return self._buffer[: self._size]

    def append(self, rows: ArrayLike, count: int) -> None:
        """Add `count` rows, to which `rows` is broadcast."""
        end = self._size + count
        if end > len(self._buffer):
            # Untouched pages cost no memory, so grow in few, large steps.
            factor = 4 if self._buffer.nbytes < 2**29 else 2
            larger = np.empty(
                (max(end, factor * len(self._buffer), 64), *self._buffer.shape[1:]), self._buffer.dtype
            )
            larger[: self._size] = self.view
            self._buffer = larger
        self._buffer[self._size : end] = rows
        self._size = end
