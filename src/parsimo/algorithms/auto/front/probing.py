"""The survey's first part: which variables trade objectives off, and which objectives the others touch.

It runs in stages. Each plans some designs near one base design, and then reads their results.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.operators.line_search import on_cells

from ..texture import NOISE_LINE, bumps, inward_line, noise_levels
from .descent import WIDE, Queue, stencil
from .structure import LINKED, reversals, significant, trade_off_variables, way_along

RIPPLE_LINE = np.linspace(0.03, 0.15, 5)
#: An objective is rugged if its bumps along a short line exceed this share of its spread.
RUGGED = 0.005
#: With fewer variables, probing them in runs saves nothing.
MANY_VARIABLES = 40
#: The most designs in a round, which bounds the memory that it takes.
ROUND = 256
#: How many settings of the other variables are compared at each end of a trade-off variable.
SETTINGS = 6
#: A trade-off variable is sampled until no step covers more of its way along the front than this.
LONGEST_STEP, MOST_STEPS = 0.3, 14


class Probing(NamedTuple):
    stage: str
    base: Floats
    at_base: Floats
    spacing: Floats
    noise: Floats
    #: (variables, objectives): what each variable may change.
    touches: Bools
    #: (variables, 2, objectives): the results of the wide `stencil`, for the variables that are `probed`.
    ends: Floats
    probed: Bools
    trade_offs: Ints
    #: For each trade-off variable, one row a sample: its value, then the objectives.
    tracks: list[Floats]
    #: The trade-off variable with which the best values of the others move, or -1.
    link: int = -1
    #: (2, objectives): which objectives respond to the other variables at each end of `link`.
    responds: Bools = np.zeros((2, 0), bool)

    #: If only a rugged problem is worth probing: the least bumps that count, and then the bumps found.
    bumps: Floats | None = None

    @classmethod
    def at(cls, base: Floats, at_base: Floats, spacing: Floats, spread: Floats | None = None) -> "Probing":
        """With the `spread` of each objective, it stops at once unless they have bumps that compare with it."""
        n_var, n_out = len(base), len(at_base)
        return cls(
            stage="noise" if spread is None else "ripple",
            base=base,
            at_base=at_base,
            spacing=spacing,
            noise=np.zeros(n_out),
            touches=np.ones((n_var, n_out), bool),
            ends=np.full((n_var, 2, n_out), np.nan),
            probed=np.zeros(n_var, bool),
            trade_offs=np.arange(0),
            tracks=[],
            bumps=None if spread is None else RUGGED * spread,
        )

    @property
    def aligned(self) -> Bools:
        """The variables that move every objective that they touch the same way."""
        aligned = np.asarray(self.touches.any(axis=1))
        aligned[self.trade_offs] = False
        return aligned

    def bounds(self) -> Floats:
        return on_cells(stencil(self.base, np.full(len(self.base), WIDE)), self.spacing[:, None])

    def plan(self, rng: Generator) -> Floats:
        match self.stage:
            case "ripple":
                return inward_line(
                    self.base, RIPPLE_LINE, self.spacing == 0, rng.uniform(0.5, 1.5, len(self.base))
                )
            case "noise":
                return inward_line(self.base, 8 * NOISE_LINE, self.spacing == 0)
            case "runs":
                far = (
                    self.base + rng.choice([-1, 1], len(self.base)) * rng.uniform(0.35, 0.45, len(self.base))
                ) % 1
                return np.where(self._runs(), far, self.base)
            case "singles":
                variables = self.unprobed()[: ROUND // 2]
                return self._moved(variables.repeat(2), self.bounds()[variables].ravel())
            case "tracks":
                return self._moved(*self._track_steps())
        return self._link_designs(rng)

    def read(self, F: Floats) -> "Probing":
        """Take in the results of `plan`, NaN for failures, and go on to the next stage that has work."""
        match self.stage:
            case "ripple" if self.bumps is not None:
                found = bumps(np.vstack([self.at_base, F]))
                return self._replace(stage="noise" if _mostly(found > self.bumps) else "smooth", bumps=found)
            case "noise":
                noise = noise_levels(np.append(0, NOISE_LINE), np.vstack([self.at_base, F]))
                noise += 1e-13 * abs(self.at_base)
                if self.bumps is not None and not _mostly(self.bumps > 3 * noise):
                    return self._replace(stage="smooth")
                return self._replace(
                    stage="runs" if len(self.base) > MANY_VARIABLES else "singles", noise=noise
                )
            case "runs":
                changed = (significant(F - self.at_base, self.noise) != 0) | np.isnan(F)
                return self._replace(touches=self._runs().T @ changed)._after_singles()
            case "singles":
                variables = self.unprobed()[: ROUND // 2]
                ends, touches, probed = self.ends.copy(), self.touches.copy(), self.probed.copy()
                ends[variables], probed[variables] = F.reshape(len(variables), 2, -1), True
                touches[variables] = significant(ends[variables] - self.at_base, self.noise).any(axis=1)
                touches[variables] |= np.isnan(ends[variables]).all(axis=1)
                return self._replace(ends=ends, touches=touches, probed=probed)._after_singles()
            case "tracks":
                return self._with_steps(F)._after_tracks()
        return self._read_link(F)

    def _moved(self, variables: Ints, values: Floats) -> Floats:
        return Queue.of(values, variables).designs(self.base, np.arange(len(values)))

    def _runs(self) -> Bools:
        """(runs, variables). Neighbouring variables often act alike, and then one probe speaks for them all."""
        n_var, n_obj = self.touches.shape
        run = np.arange(n_var) // max(round((n_var / n_obj) ** 0.5), n_var // ROUND + 1)
        return np.asarray(run == np.arange(run[-1] + 1)[:, None])

    def unprobed(self) -> Ints:
        """Only a variable that may touch several objectives can trade them off."""
        return np.flatnonzero((self.touches.sum(axis=1) > 1) & ~self.probed)

    def _after_singles(self) -> "Probing":
        if len(self.unprobed()):
            return self._replace(stage="singles")
        trade_offs, bounds = trade_off_variables(self.ends - self.at_base, self.noise), self.bounds()
        tracks = [
            _tidied(np.column_stack([[self.base[j], *bounds[j]], np.vstack([self.at_base, self.ends[j]])]))
            for j in trade_offs
        ]
        probing = self._replace(trade_offs=trade_offs, tracks=tracks)
        return (
            probing._after_tracks()
            if len(tracks) and probing.aligned.any()
            else probing._replace(stage="nothing")
        )

    def _track_steps(self) -> tuple[Ints, Floats]:
        """The trade-off variables that have too long a step, and the middles of those steps."""
        variables, values = [], []
        for j, track in zip(self.trade_offs, self.tracks, strict=True):
            steps = np.diff(way_along(track[:, 1:]))
            if not self.spacing[j] and steps.max() > LONGEST_STEP and len(steps) < MOST_STEPS:
                variables.append(j)
                values.append(track[steps.argmax() : steps.argmax() + 2, 0].mean())
        return np.array(variables, dtype=np.intp), np.array(values)

    def _with_steps(self, F: Floats) -> "Probing":
        tracks = list(self.tracks)
        for j, t, f in zip(*self._track_steps(), F, strict=True):
            k = int(np.searchsorted(self.trade_offs, j))
            tracks[k] = _tidied(np.vstack([tracks[k], [t, *f]]))
        return self._replace(tracks=tracks)

    def _after_tracks(self) -> "Probing":
        return self._replace(stage="tracks" if len(self._track_steps()[0]) else "link")

    def _link_designs(self, rng: Generator) -> Floats:
        """The same few settings of the aligned variables, at the base and at both ends of each trade-off."""
        ends = self._moved(self.trade_offs.repeat(2), self.bounds()[self.trade_offs].ravel())
        places = np.vstack([self.base, ends])
        # Opposite settings bend alike, so their order depends only on the side on which the optimum lies.
        jolts = rng.uniform(-0.2, 0.2, (SETTINGS // 2, len(self.base))) * self.aligned
        return np.asarray((places[:, None] + np.vstack([jolts, -jolts])).reshape(-1, len(self.base)))

    def _read_link(self, F: Floats) -> "Probing":
        at_places = np.vstack([self.at_base, *self.ends[self.trade_offs]])
        F = np.concatenate([at_places[:, None], F.reshape(len(at_places), SETTINGS, -1)], axis=1)
        # Noise may grow with the values.
        growth = np.fmax.reduce(abs(F), axis=(0, 1)) / np.maximum(abs(self.at_base), 1e-100)
        noise = self.noise * np.nan_to_num(growth).clip(1, 10)
        strength = reversals(F[0], F[1:], noise).reshape(-1, 2).sum(axis=1)
        if strength.max() < LINKED:
            return self._replace(stage="done")
        k = int(strength.argmax())
        changes = significant(np.fmax.reduce(F, axis=1) - np.fmin.reduce(F, axis=1), noise)
        responds = changes[1 + 2 * k : 3 + 2 * k] > 1e-6 * changes[0]
        return self._replace(stage="done", link=int(self.trade_offs[k]), responds=responds)


def _mostly(holds: Bools) -> bool:
    """For at least half of the objectives. The last entry is the violation's."""
    return bool(holds[:-1].mean() >= 0.5)


def _tidied(track: Floats) -> Floats:
    """In order of the variable, with each failure replaced by a value between its neighbours."""
    track = track[np.argsort(track[:, 0])]
    known = track[np.isfinite(track).all(axis=1)]
    return np.column_stack([track[:, 0], *(np.interp(track[:, 0], known[:, 0], f) for f in known.T[1:])])
