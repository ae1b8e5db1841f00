"""What has been paid for, as one table for the models: successes, and what failures left behind."""

from typing import NamedTuple

import numpy as np

from parsimo.core.algorithm import Run
from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.core.points import Points
from parsimo.models.distances import smallest, squared_distances
from parsimo.models.warping import HUGE

#: A point adds nothing to a local model if a nearer one lies within this share of its distance.
CROWDED = 0.03
#: A choice with more values than this is modelled as if they were ordered.
MOST_LABELS = 24
#: How far back the moves look, so that a step costs the same in a long run.
MEMORY = 3_000


def outputs(points: Points, n_eq: int) -> Floats:
    """The objectives, the inequalities, then each equality once, as h - tolerance."""
    return np.hstack([points.F, points.G[:, : points.G.shape[1] - n_eq]]).clip(-HUGE, HUGE)


def bands(run: Run) -> Floats:
    """For each equality, the width of the band below 0 in which its output must lie."""
    if not run.n_eq:
        return np.empty(0)
    G = run.done.G[:100, -2 * run.n_eq :]
    upper, lower = np.hsplit(G, 2)
    least_rounded = abs(upper).argmin(axis=0)
    return np.asarray(-(upper + lower)[least_rounded, np.arange(run.n_eq)])


def aims(margins: Floats, run: Run) -> Floats:
    """How far inside each limit a step aims, for the objective, G and the rules. An equality's band sets its own."""
    margins = margins.copy()
    margins[1 + run.n_con - 2 * run.n_eq : 1 + run.n_con] = np.tile(bands(run), 2) / 4
    return margins


class Evidence(NamedTuple):
    id: Ints
    X: Floats
    #: The `outputs`, NaN where they did not arrive, then 1 for a failure and 0 for a success. A model of
    #: that last column is the model of where designs fail.
    Y: Floats

    @classmethod
    def of(cls, done: Points, failed: Points, n_eq: int) -> "Evidence":
        Y = np.vstack([outputs(done, n_eq), outputs(failed, n_eq)])
        failures = np.arange(len(Y)) >= len(done)
        return cls(
            np.concatenate([done.id, failed.id]),
            np.vstack([done.X, failed.X]),
            np.column_stack([Y, failures]),
        )

    @classmethod
    def recent(cls, run: Run, centre: Points | None = None) -> "Evidence":
        """The latest results, and `centre` however old it is."""
        done = run.done[-MEMORY:]
        if centre is not None and centre.id[0] not in done.id:
            done += centre
        return cls.of(done, run.failed[-MEMORY:], run.n_eq)

    def near(self, centre: Floats, count: int, newest: int = 0) -> "Evidence":
        """The `count` points nearest to `centre`, with distant clusters thinned, and the `newest` anyway."""
        squares = np.vecdot(self.X - centre, self.X - centre)
        favoured = np.zeros(len(squares), bool)
        favoured[smallest(-self.id.astype(float), newest)] = True
        rows = smallest(np.where(favoured, -1, squares), 3 * count)
        rows = rows[np.argsort(squares[rows], kind="stable")]
        close = squared_distances(self.X[rows], self.X[rows]) < CROWDED**2 * squares[rows, None]
        rows = rows[favoured[rows] | ~np.tril(close, -1).any(axis=1)]
        rows = rows[favoured[rows] | (np.arange(len(rows)) < count)]
        return Evidence(self.id[rows], self.X[rows], self.Y[rows])


def labelled_axes(run: Run) -> Ints:
    return np.flatnonzero(run.unordered & (run.levels > 2) & (run.levels <= MOST_LABELS))


def features(X: Floats, run: Run) -> Floats:
    """A model's inputs: the ordered axes as they are, then one column for each value of each choice."""
    labelled = labelled_axes(run)
    if not len(labelled):
        return X
    columns = [np.delete(X, labelled, axis=-1)]
    for axis in labelled:
        levels = run.levels[axis]
        columns.append(
            0.4 * ((X[..., axis, None] * levels).astype(int).clip(0, levels - 1) == np.arange(levels))
        )
    return np.concatenate(columns, axis=-1)


def cell_widths(run: Run) -> Floats:
    """The least move that is sure to change each variable: 0 for a real one."""
    return np.where(run.levels, 1.05 / run.levels.clip(1), 0)


def lap_length(run: Run) -> int:
    """About the evaluations that it takes to learn a slope and use it."""
    return run.n_var + 3


def next_id(run: Run) -> int:
    """The least id that a point proposed now can get."""
    return 1 + max(int(points.id.max(initial=-1)) for points in (run.done, run.failed, run.pending))


def inside(X: Floats) -> Bools:
    """The rows within the bounds. A warm start may bring others."""
    return np.asarray((abs(X - 0.5) <= 0.5 + 1e-9).all(axis=1))


def leading(points: Points, run: Run) -> Points:
    """The best point within the bounds. Violations are compared in each constraint's own typical size."""
    sizes = np.median(abs(run.done.G[:50].clip(-HUGE, HUGE)), axis=0) + 1 / HUGE
    violation = np.log1p(points.G.clip(0, HUGE) / sizes).sum(axis=1)
    return points[np.lexsort((points.F[:, 0], violation, ~points.feasible, ~inside(points.X)))[:1]]


def whole_designs(run: Run) -> Points:
    """The recent successes, without the probes along single axes, which crowd together."""
    recent = run.done[-MEMORY:]
    designs = recent[recent.tag("probe", 0) == 0]
    return designs if len(designs) else recent


class Batch(NamedTuple):
    """The latest points that a move has proposed and must hear from before it goes on."""

    first_id: int = 0
    size: int = 0
    #: How many successes and failures had arrived before it.
    done: int = 0
    failed: int = 0

    @classmethod
    def of(cls, size: int, run: Run) -> "Batch":
        return cls(next_id(run), size, len(run.done), len(run.failed))

    def then(self, size: int, run: Run) -> "Batch":
        """A further batch, whose results will be listed together with those of this one."""
        return self._replace(first_id=next_id(run), size=size)

    def holds(self, points: Points) -> Bools:
        return np.asarray((self.first_id <= points.id) & (points.id < self.first_id + self.size))

    def awaited(self, run: Run) -> bool:
        """Whether results are still due. One that many later points have overtaken may never come."""
        pending = run.pending
        return bool(self.holds(pending).any()) and next_id(run) < self.first_id + self.size + 3 * len(pending)

    def successes(self, run: Run) -> Points:
        return run.done[self.done :]

    def landed(self, run: Run) -> Points:
        """The successes among the latest points."""
        arrived = self.successes(run)
        return arrived[self.holds(arrived)]

    def failures(self, run: Run) -> Points:
        return run.failed[self.failed :]
