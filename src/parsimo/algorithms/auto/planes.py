"""A model for outputs with kinks: the highest of the planes that touch an output where its slopes were measured."""

from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats

from .subproblem import Solution, solve

#: The most numbers kept, since the state is stored with every proposal.
CAPACITY = 20_000
#: The longest step along an axis, in radii.
REACH = 2


class Planes(NamedTuple):
    X: Floats  # (planes, variables)
    Y: Floats  # (planes, outputs)
    slopes: Floats  # (planes, outputs, variables)

    @classmethod
    def none(cls, n_var: int, n_out: int) -> "Planes":
        return cls(np.empty((0, n_var)), np.empty((0, n_out)), np.empty((0, n_out, n_var)))

    def added(self, x: Floats, y: Floats, slopes: Floats) -> "Planes":
        kept = int(np.clip(CAPACITY // slopes.size, 3, 2 * len(x) + 6))
        parts = zip(self, (x, y, slopes), strict=True)
        return Planes(*(np.concatenate([old, [new]])[-kept:] for old, new in parts))

    def steepness(self) -> Floats:
        return np.asarray(np.linalg.norm(self.slopes, axis=2).mean(axis=0) + 1e-100)

    def through(self, x: Floats, y: Floats) -> "Planes":
        """The planes as seen from x, whose outputs are y. One that passes above y is put as far below it."""
        heights = y - abs(y - self.Y - np.vecdot(self.slopes, (x - self.X)[:, None]))
        return Planes(np.broadcast_to(x, self.X.shape), heights, self.slopes)

    def predict(self, x: Floats) -> Floats:
        return np.asarray((self.Y + np.vecdot(self.slopes, (x - self.X)[:, None])).max(axis=0))

    def best_step(self, margins: Floats, radius: float, room: Floats) -> Solution:
        """For planes seen from one point: the step that keeps `margins` from the limits, at a price on its length.

        Down a single plane it would be `radius` long. `room` holds the least and greatest step on each axis.
        """
        (count, n_out, n_var), units = self.slopes.shape, self.steepness() * radius
        heights = (self.Y + np.append(-self.Y[:, 0].max(), margins)) / units
        near = heights > -2 * REACH
        output = np.broadcast_to(np.arange(n_out), (count, n_out))[near]
        # The last unknown is the objective's model, which must lie above all its planes.
        jacobian = np.column_stack([self.slopes[near] * radius / units[output, None], -1.0 * (output == 0)])

        def model(u: Floats) -> tuple[Floats, Floats]:
            values = np.append(u[-1] + u[:-1] @ u[:-1] / 2, heights[near] + jacobian @ u)
            return values, np.vstack([np.append(u[:-1], 1), jacobian])

        low, high = np.column_stack([room / radius, [-REACH, REACH]]).clip(-REACH, REACH)
        u, multipliers = solve(model, np.zeros(n_var + 1), low, high, iterations=60)
        return Solution(u[:-1] * radius, (np.bincount(output, multipliers, n_out) * units[0] / units)[1:])
