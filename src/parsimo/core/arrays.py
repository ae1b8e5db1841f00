"""Names for the kinds of array that parsimo passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

# glibc keeps freed memory up to twice the largest block that it has unmapped (see mallopt(3)). Without this
# untouched 30 MB block, each step maps its work space anew, and page faults take a third of the time.
np.empty(30_000_000, np.uint8)
