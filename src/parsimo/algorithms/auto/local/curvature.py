"""What successive stencils have taught about each output's Hessian."""

from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.models.quadratics import Quadratics

from .stencil import Stencil

#: The most numbers kept of past gradients, since the state is stored with every proposal.
CAPACITY = 12_000
#: A curvature has changed if it differs by this share.
CHANGED = 0.5
#: The most by which a curvature grows with its slope.
GROWTH = 3.0


class Curvature(NamedTuple):
    """The latest gradients and diagonals, and how the gradients changed over earlier steps."""

    centre: Floats
    width: float
    gradient: Floats  # (outputs, variables)
    diagonal: Floats  # (outputs, variables)
    steps: Floats  # (steps, variables)
    #: For each step, the change of each gradient that the diagonal does not explain. NaN once out of date.
    couplings: Floats  # (steps, outputs, variables)
    #: The diagonals of the stencil before, if there was one.
    earlier: Floats | None = None

    @classmethod
    def first(cls, stencil: Stencil, centre: Floats, width: float) -> "Curvature":
        # Where it is not measured, a round bowl sends the step down the slope instead of into a corner.
        guess = np.zeros(stencil.slopes[0].shape)
        guess[0] = 4 * np.sqrt(np.mean(stencil.slopes[0, 0] ** 2))
        diagonal = stencil.curvature(guess)
        steps, couplings = np.empty((0, len(centre))), np.empty((0, *diagonal.shape))
        return cls(centre, width, stencil.gradient(diagonal), diagonal, steps, couplings)

    def outdated(self, stencil: Stencil, shares: Floats, radius: float) -> bool:
        """Whether the few axes probed on both sides show that all should be, for this sum of the outputs."""
        if not stencil.paired.any():
            return False
        diagonal = stencil.curvature(self.diagonal)
        change = abs(shares @ (diagonal - self.diagonal))[stencil.paired]
        slope = np.sqrt(np.mean((shares @ stencil.gradient(diagonal)) ** 2))
        biases_slope = np.sqrt(np.mean(change**2)) * np.median(abs(stencil.offsets[0])) / 2 > 0.2 * slope
        size = abs(shares @ diagonal)[stencil.paired].mean()
        misleads_step = np.median(change) > max(CHANGED * size, 0.2 * slope / radius)
        return bool(biases_slope or misleads_step)

    def updated(
        self, stencil: Stencil, centre: Floats, width: float, learn: bool, exponential: bool
    ) -> "Curvature":
        """Where outputs are `exponential` in each input, a curvature that is not measured follows its slope."""
        if exponential:
            ratios = np.where(stencil.offsets[0], abs(stencil.slopes[0]) / (abs(self.gradient) + 1e-100), 1)
            diagonal = self.diagonal * ratios.clip(1e-3, GROWTH)
            return Curvature(
                centre,
                width,
                stencil.gradient(diagonal),
                diagonal,
                self.steps[:0],
                self.couplings[:0],
                self.diagonal,
            )
        diagonal = stencil.curvature(self.diagonal)
        gradient, step = stencil.gradient(diagonal), centre - self.centre
        steps, couplings = self.steps, self.couplings.copy()
        if learn and step.any():
            coupling = gradient - self.gradient - (diagonal + self.diagonal) / 2 * step
            steps, couplings = np.vstack([steps, step]), np.concatenate([couplings, coupling[None]])
        if learn and stencil.paired.any():
            # An output whose diagonal changes is not quadratic, so its older steps no longer tell the truth.
            change = np.median(abs(diagonal - self.diagonal)[:, stencil.paired], axis=1)
            size = abs(diagonal[:, stencil.paired]).mean(axis=1)
            if width == self.width:
                couplings[:-2, change > CHANGED * size] = np.nan
            else:
                couplings[:, change > 0.01 * size] = np.nan
        kept = np.flatnonzero(~np.isnan(couplings).all(axis=(1, 2)))
        kept = kept[-int(np.clip(CAPACITY // gradient.size, 2, min(2 * len(centre) + 2, 60))) :]
        return Curvature(centre, width, gradient, diagonal, steps[kept], couplings[kept], self.diagonal)

    def is_bowl(self, shares: Floats) -> bool:
        """Whether this sum of the outputs curves upward along nearly every axis."""
        diagonal = shares @ self.diagonal
        return bool(diagonal.sum() > 0.8 * abs(diagonal).sum())

    def steady(self, shares: Floats) -> bool:
        """Whether this sum of the outputs curved about as much under the stencil before. Ripples average out."""
        if self.earlier is None:
            return False
        now, then = (shares @ self.diagonal).sum(), (shares @ self.earlier).sum()
        return bool(abs(now - then) <= 0.25 * abs(now))

    def model(self, value: Floats) -> Quadratics:
        model = Quadratics.separable(value, self.gradient, self.diagonal)
        for step, coupling in zip(self.steps, self.couplings, strict=True):
            model = model.with_secant(step, coupling + self.diagonal * step)
        return model
