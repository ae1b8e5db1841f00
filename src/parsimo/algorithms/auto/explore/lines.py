"""Samples along the axes through one design, and where each line should be sampled next."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Floats, Ints
from parsimo.operators.line_search import next_on_lines, on_cells

MOST_SAMPLES, MOST_LINES = 48, 200
#: When the design moves this far along an axis, that line's samples are dropped.
ELSEWHERE = 0.04
#: A blind step keeps this far from the samples, and has a length in this range.
NEARBY, STEPS = 4e-3, (0.02, 0.5)
#: The chances of a blind step, of a hop that has paid before, and of a look at an end this far from any sample.
BLIND, HOP, OUTSIDE, UNSEEN = 0.2, 0.4, 0.4, 0.2
#: The samples that it takes to show that a line has one valley.
TELLING = 7


class Lines(NamedTuple):
    """A line keeps its samples when the design moves along another, as if the effects added up."""

    axes: Ints
    #: One row a line, padded with NaN, with the design itself first. A merit of NaN has failed or is awaited.
    places: Floats
    merits: Floats
    #: The lengths of the latest moves to better valleys.
    hops: tuple[float, ...] = ()

    @classmethod
    def blank(cls, n_var: int, rng: Generator) -> Self:
        axes = rng.permutation(n_var)[:MOST_LINES]
        return cls(axes, *np.full((2, len(axes), MOST_SAMPLES), np.nan))

    @property
    def counts(self) -> Ints:
        return np.asarray((~np.isnan(self.places)).sum(axis=1))

    @property
    def valleys(self) -> float:
        """From 0 to 1, how far the lines have several valleys. It leans to yes until they have shown it."""
        rises = np.diff(np.take_along_axis(self.merits, self.places.argsort(axis=1), 1))
        peaks = ((rises[:, :-1] > 0) & (rises[:, 1:] < 0)).sum(axis=1)
        shown = np.count_nonzero((peaks > 0) | (self.counts >= TELLING))
        return float(min((0.85 * (np.minimum(peaks, 2) ** 1.5).sum() + 1) / (shown + 1.5), 1))

    def through(self, x: Floats, levels: Ints) -> Self:
        places, merits, here = self.places.copy(), self.merits.copy(), x[self.axes]
        dropped = ~(abs(places[:, 0] - here) <= np.where(levels[self.axes], 0, ELSEWHERE))
        places[dropped], merits[dropped] = np.nan, np.nan
        places[:, 0], merits[dropped, 0] = here, 0.0
        return self._replace(places=places, merits=merits)

    def asked(self, lines: Ints, at: Floats) -> Self:
        places = self.places.copy()
        places[lines, self.counts[lines]] = at
        return self._replace(places=places)

    def told(self, line: int, slot: int, merit: float, is_best: bool) -> Self:
        if np.isnan(self.places[line, slot]):  # the line was dropped meanwhile
            return self
        places, merits, hops = self.places.copy(), self.merits.copy(), self.hops
        merits[line, slot] = merit
        if is_best:
            hop = float(abs(places[line, slot] - places[line, 0]))
            hops = (*hops[-7:], hop) if hop > STEPS[0] else hops
            for table in (places, merits):
                table[line, [0, slot]] = table[line, [slot, 0]]
        return self._replace(places=places, merits=merits, hops=hops)

    def next_places(self, levels: Ints, rng: Generator) -> Floats:
        """For each line, or NaN once it is finished."""
        levels, here, counts, size = levels[self.axes], self.places[:, 0], self.counts, len(self.axes)
        spacing, places = np.where(levels, 1 / levels.clip(1), 0), np.full(size, np.nan)
        is_new, has_room = counts <= 2, counts < MOST_SAMPLES
        if (rows := ~is_new & has_room).any():
            width = counts.max()
            places[rows] = next_on_lines(self.places[rows, :width], self.merits[rows, :width], spacing[rows])
        is_open, luck, signs = is_new | ~np.isnan(places), rng.random(size), rng.choice([-1, 1], size)

        below, above = np.fmin.reduce(self.places, axis=1), 1 - np.fmax.reduce(self.places, axis=1)
        from_end = np.maximum(below, above) * rng.uniform(0, 0.5, size)
        outside = np.where(below > above, from_end, 1 - from_end)
        is_unseen = has_room & (np.maximum(below, above) > UNSEEN) & (~is_open | (rng.random(size) < OUTSIDE))
        blind = here + signs * STEPS[0] * (STEPS[1] / STEPS[0]) ** rng.random(size)
        # Ripples repeat, so a hop that paid along one axis may along another.
        hop = here + signs * rng.choice(self.hops or (np.nan,), size)
        for choice, wanted in [
            (outside, is_new),
            (blind, is_new | (is_open & (luck < BLIND))),
            (outside, is_unseen),
            (hop, is_open & (luck > 1 - HOP)),
        ]:
            place = on_cells(choice, spacing)
            is_apart = np.fmin.reduce(abs(self.places - place[:, None]), axis=1) > np.maximum(
                spacing / 2, NEARBY
            )
            places = np.where(wanted & is_apart & (abs(choice - 0.5) <= 0.5), place, places)
        return places
