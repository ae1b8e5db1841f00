"""How narrow a stencil can be, before noise or a simulator's few digits drown its differences.

Along a short enough line, whatever a low polynomial cannot follow is noise.
"""

import numpy as np
from numpy.random import Generator

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Floats

from .stencil import measured

LINE = 1e-7 * np.array([0.13, 0.31, 0.52, 0.78, 1.0])
NARROWEST, WIDEST = 2e-5, 0.08


def noise_line(centre: Floats, run: Run, rng: Generator) -> Floats:
    """Points on a very short line from the centre, towards the inside of the box."""
    direction = rng.uniform(0.5, 1, len(centre)) * np.where(centre > 0.5, -1, 1) * (run.levels == 0)
    X = run.snap(centre + LINE[:, None] * direction)
    return X[run.fresh(X)]


def finest_width(X: Floats, Y: Floats, run: Run) -> float:
    """The width that balances noise against bias, from the outputs Y along a line that starts at X[0]."""
    along = abs(X - X[0]).max(axis=1) / LINE[-1]
    along, Y = along[along < 1.1], (Y[along < 1.1] - Y[0])[:, : 1 + run.n_con]
    if len(along) < 5:
        return 1e-3
    basis = np.vander(along, 4)
    noise = np.linalg.norm(Y - basis @ np.linalg.lstsq(basis, Y)[0], axis=0)
    early = measured(run.done[: 2 * run.n_var + 1], run)[:, : 1 + run.n_con]
    variation = np.median(abs(early - early[0]), axis=0)
    # An output that did not change at all has too few digits to show so short a move.
    shares = np.where(Y.any(axis=0), noise, 1e-6 * variation)[variation > 0] / variation[variation > 0]
    return float(np.clip(0.7 * shares.max(initial=0) ** (1 / 3), NARROWEST, WIDEST))
