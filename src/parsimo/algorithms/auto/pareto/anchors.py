"""An *anchor* is a design whose position is held while its distance variables descend.

Blocks of variables that touch different objectives descend side by side, so one evaluation serves them all.
"""

from typing import NamedTuple, Self

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints

from .descent import Descent
from .screening import Screening


class Anchor(NamedTuple):
    start: Floats
    descents: list[Descent]
    spent: int = 0

    def best(self) -> Floats:
        x = self.start.copy()
        for descent in self.descents:
            x[descent.axes] = descent.record
        return x

    def has_leapt(self) -> bool:
        return all(descent.last_start < np.inf for descent in self.descents)

    def is_under_way(self) -> bool:
        return self.has_leapt() or not any(descent.probes.unasked() for descent in self.descents)

    def fits(self, allowance: float) -> bool:
        """Whether any descent can finish what it is at. Half a stencil is worth nothing."""
        return any(d.phase != "finished" and d.probes.unasked() < allowance for d in self.descents)

    def cost(self) -> float:
        """Of the cheapest work in hand; infinite if there is none."""
        return min((d.cost() for d in self.descents if d.phase != "finished"), default=np.inf)

    def asked(self, serials: Ints, workers: int) -> tuple[Self, Floats]:
        """The next designs. They end with the shortest list of probes, unless that would be very short."""
        lengths = [length for d in self.descents if (length := d.probes.unasked())] or [0]
        serials = serials[: min(max(min(lengths), workers, max(lengths) // 12), max(lengths))]
        X, descents = np.tile(self.best(), (len(serials), 1)), []
        for descent in self.descents:
            probes, U = descent.probes.asked(descent.origin, serials)
            X[: len(U), descent.axes] = descent.designs(U)
            descents.append(descent._replace(probes=probes))
        return self._replace(descents=descents, spent=self.spent + len(X)), X


def anchor_at(screening: Screening, start: Floats) -> Anchor:
    """Each objective counts in units of its typical change. One that shows little but noise gets little weight."""
    distances, effects = screening.distances(), abs(screening.significant(screening.ends - screening.at_base))
    effects = np.where(effects[distances].any(axis=(0, 1)), effects * distances[:, None, None], effects)
    units = np.array([np.median(sizes[sizes > 0]) if sizes.any() else 1.0 for sizes in effects.T])
    touches = screening.touches & distances[:, None]
    touches[:, -1] = False
    descents = []
    for axes, objectives in blocks(touches):
        weights = objectives / np.maximum(units, 30 * screening.noise)
        noise = float(np.linalg.norm(weights * screening.noise))
        descents.append(Descent.at(start[axes], axes, screening.spacing[axes], weights, noise))
    return Anchor(start, descents)


def first_anchor(screening: Screening) -> Anchor:
    """At the base, where the screening has paid for the origin and for part of the stencil, or all of it."""
    anchor = anchor_at(screening, screening.base)
    paid = [np.vstack([screening.at_base, *screening.ends[d.axes].swapaxes(0, 1)]) for d in anchor.descents]
    pairs = zip(anchor.descents, paid, strict=True)
    return anchor._replace(descents=[d._replace(probes=d.probes.knowing(results)) for d, results in pairs])


def blocks(touches: Bools) -> list[tuple[Ints, Bools]]:
    """Groups of variables (rows) that share no objective (columns) with each other, with their objectives."""
    reach = touches.T @ touches
    for _ in range(len(reach).bit_length()):
        reach = reach @ reach
    return [(np.flatnonzero(touches @ shared), shared) for shared in np.unique(reach, axis=0) if shared.any()]
