"""Variable analysis, after Ma et al.'s MOEA/DVA (2016): *position* variables trade objectives off, and
*distance* variables move them all one way. Every test allows for noise, and ignores units and offsets.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from parsimo.core.arrays import Bools, Floats, Ints

from .probes import Probes, stencil

#: A change counts if it exceeds this many standard deviations of the noise, which is itself only estimated.
SIGNIFICANT = 6.0
#: Beyond this many variables, runs of neighbours are probed together first.
MANY_VARIABLES = 40
#: A position variable is sampled until no step covers more of its way along the front than this.
LONGEST_STEP, MOST_STEPS = 0.3, 14
#: The effects of jolts of these sizes at two positions show a link if their cosine is below UNLINKED.
JOLTS, UNLINKED = np.array([0, 0.05, 0.05, 0.07, 0.15]), 0.997


class Screening(NamedTuple):
    """Its stages are groups, singles, link, tracks and done."""

    stage: str
    probes: Probes
    base: Floats
    at_base: Floats
    #: The width of a value's cell on each axis; 0 for a real variable.
    spacing: Floats
    noise: Floats
    #: (variables, responses): what each variable may change.
    touches: Bools
    #: (variables, 2, responses): the results of the wide stencil, for the variables that are `probed`.
    ends: Floats
    probed: Bools
    #: The variables that trade off, the strongest first.
    conflicts: Ints
    #: For each position variable, one row a sample: its value, then the responses.
    tracks: tuple[Floats, ...] = ()
    #: The position variable with which the best distance variables move, or -1.
    link: int = -1

    @classmethod
    def at(cls, base: Floats, at_base: Floats, spacing: Floats, rng: Generator) -> Self:
        """Near repeats measure the noise. Neighbours often act alike, and then one probe speaks for them all."""
        n_var, n_out = len(base), len(at_base)
        nudges = 1e-9 * rng.uniform(0.1, 1, (min(2 + n_var // 8, 8), 1)) * (spacing == 0)
        far = (base + rng.choice([-1, 1], n_var) * rng.uniform(0.35, 0.45, n_var)) % 1
        designs = np.vstack(
            [base + np.copysign(nudges, 0.5 - base), np.where(_runs(n_var, n_out), far, base)]
        )
        unknown = np.ones((n_var, n_out), bool), np.full((n_var, 2, n_out), np.nan), np.zeros(n_var, bool)
        probes = Probes.of(designs, n_out - 1)
        return cls("groups", probes, base, at_base, spacing, np.zeros(n_out), *unknown, np.arange(0))

    def positions(self) -> Ints:
        """A front of M objectives has M - 1 dimensions. Up to twice as many variables may span it."""
        return np.sort(self.conflicts[: 2 * (len(self.at_base) - 2)])

    def distances(self) -> Bools:
        return np.asarray(self.touches.any(axis=1) & ~np.isin(np.arange(len(self.base)), self.positions()))

    def plausibility(self) -> float:
        """From 1 to 0, as more variables trade off. In most engineering problems, nearly all do."""
        return (
            1.0
            if len(self.conflicts) < len(self.at_base) - 1
            else 0.3 * (len(self.conflicts) == len(self.positions()))
        )

    def bounds(self) -> Floats:
        return stencil(self.base, 1.0, self.spacing)

    def significant(self, changes: Floats) -> Floats:
        """The changes, with 0 for those that noise or a failure could explain."""
        return np.where(abs(changes) > SIGNIFICANT * self.noise, changes, 0)

    def advanced(self, workers: int, rng: Generator) -> Self:
        """Read the probes, and plan the next ones."""
        R, axes = self.probes.results, self.probes.axes
        changes = R - self.at_base
        match self.stage:
            case "groups":
                runs = _runs(*self.touches.shape)
                repeats, groups = np.vsplit(changes, [len(R) - len(runs)])
                noise = np.hypot.reduce(np.nan_to_num(repeats)) / np.sqrt(len(repeats))
                self = self._replace(noise=noise + 1e-13 * abs(self.at_base))
                if len(runs):
                    self = self._replace(
                        touches=runs.T @ ((self.significant(groups) != 0) | np.isnan(groups))
                    )
                return self._singles(workers, rng)
            case "singles":
                ends, touches, probed = self.ends.copy(), self.touches.copy(), self.probed.copy()
                ends[axes, np.arange(len(axes)) * 2 // len(axes)], probed[axes] = R, True
                silent = np.isnan(ends[probed]).all(axis=1)
                touches[probed] = self.significant(ends[probed] - self.at_base).any(axis=1) | silent
                return self._replace(ends=ends, touches=touches, probed=probed)._singles(workers, rng)
            case "link":
                return self._replace(link=self._linked(R))._tracks()
        samples = np.column_stack([self.probes.values, R])
        pairs = zip(self.positions(), self.tracks, strict=True)
        return self._replace(tracks=tuple(_tidied(track, samples[axes == j]) for j, track in pairs))._tracks()

    def _asking(self, stage: str, lines: Floats | None = None, whole: Floats | None = None) -> Self:
        whole = np.empty((0, len(self.base))) if whole is None else whole
        return self._replace(stage=stage, probes=Probes.of(whole, len(self.at_base) - 1, lines))

    def _singles(self, workers: int, rng: Generator) -> Self:
        """Only a variable that may touch several responses can trade them off. Small rounds let it stop early."""
        changes = self.ends - self.at_base
        moves = self.significant(np.concatenate([changes, changes[:, :1] - changes[:, 1:]], axis=1))
        moves /= np.maximum(abs(moves).max(axis=(0, 1)), 1e-300)
        # The violation counts only if no variable trades the objectives alone: then the limits make the front.
        among, with_limits = (
            np.minimum(M.max(axis=2), -M.min(axis=2)).max(axis=1) for M in (moves[..., :-1], moves)
        )
        against = among if (among > 0).any() else with_limits
        self = self._replace(conflicts=np.argsort(-against, kind="stable")[: np.count_nonzero(against > 0)])
        waiting, lines = np.flatnonzero((self.touches.sum(axis=1) > 1) & ~self.probed), self.bounds()
        if len(waiting):
            size = max(
                2 * len(self.at_base) - 3, 2 * workers, len(self.base) // 10, int(self.probed.sum()) // 2
            )
            lines[~np.isin(np.arange(len(lines)), rng.permutation(waiting)[:size])] = np.nan
            return self._asking("singles", lines)
        positions = self.positions()
        if not len(positions) or not self.distances().any():
            return self._asking("done")
        middle = np.column_stack([self.base, np.tile(self.at_base, (len(lines), 1))])
        tracks = tuple(_tidied(middle[[j]], np.column_stack([lines[j], self.ends[j]])) for j in positions)
        # The same jolts of the distance variables, at the base and far along each position variable.
        places = np.tile(self.base, (1 + len(positions), 1))
        places[1 + np.arange(len(positions)), positions] = np.where(self.base[positions] > 0.5, 0.1, 0.9)
        jolts = (
            rng.uniform(-JOLTS, JOLTS, (len(self.base), len(JOLTS))).T
            * self.distances()
            * (self.spacing == 0)
        )
        designs = (places[:, None] + jolts).reshape(-1, len(self.base))
        return self._replace(tracks=tracks)._asking("link", whole=designs[1:])

    def _linked(self, R: Floats) -> int:
        """Without a link, a position only scales the effects of the jolts."""
        R = np.vstack([self.at_base, R]).reshape(-1, len(JOLTS), len(self.at_base))
        unjolted, effects = R[:, 0], np.nan_to_num(R - R[:, :1])
        sizes = np.hypot.reduce(effects, axis=1)
        clear = sizes > 40 * self.noise * (abs(unjolted) / (abs(self.at_base) + 1e-100)).clip(1, 10)
        effects /= np.where(clear, sizes, np.inf)[:, None]
        cosines = np.where(clear[0] & clear[1:], (effects[0] * effects[1:]).sum(axis=1), 1)[:, :-1].min(
            axis=1
        )
        return int(self.positions()[cosines.argmin()]) if cosines.min() < UNLINKED else -1

    def _tracks(self) -> Self:
        lines = np.full((len(self.base), MOST_STEPS), np.nan)
        for j, track in zip(self.positions(), self.tracks, strict=True):
            long = np.flatnonzero(np.diff(way_along(track)) > LONGEST_STEP)
            if not self.spacing[j] and len(track) <= MOST_STEPS:
                lines[j, long] = (track[long, 0] + track[long + 1, 0]) / 2
        return self._asking("done" if np.isnan(lines).all() else "tracks", lines)


def way_along(track: Floats) -> Floats:
    """For each sample of a track, the share of the way that the objectives have travelled. It rises strictly."""
    t, F = track[:, 0], track[:, 1:-1]
    spans = np.ptp(F, axis=0)
    steps = np.linalg.norm(np.diff(F, axis=0) / np.where(spans > 0, spans, 1), axis=1) + 0.02 * np.diff(t)
    return np.asarray(np.append(0, steps.cumsum()) / max(steps.sum(), 1e-300))


def _runs(n_var: int, n_out: int) -> Bools:
    """(runs, variables)."""
    run = np.arange(n_var) // max(round((n_var / (n_out - 1)) ** 0.5), n_var // 256 + 1)
    return np.asarray(run == np.arange((run[-1] + 1) * (n_var > MANY_VARIABLES))[:, None])


def _tidied(track: Floats, samples: Floats) -> Floats:
    """Both in order of the variable, with each failure replaced by a value between its neighbours."""
    track = np.vstack([track, samples])
    track = track[np.argsort(track[:, 0])]
    known = track[np.isfinite(track).all(axis=1)]
    return np.column_stack([track[:, 0], *(np.interp(track[:, 0], known[:, 0], f) for f in known.T[1:])])
