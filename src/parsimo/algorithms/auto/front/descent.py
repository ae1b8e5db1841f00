"""Minimizes one score over a block of variables, by a method that its first samples choose.

A *stencil* moves each variable alone, both ways. A *leap* moves all together, to the vertices of their
parabolas. If a stencil across the whole box predicts the leap, the score is quadratic and the leap has solved
it. If single moves at least add up, each variable gets a global search along its own *line*, and a *merge*
takes the best of each. Otherwise stencils and leaps go on at a shrinking radius.
"""

from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.operators.line_search import next_on_lines, on_cells, parabola

#: How much of the way to the vertices the leaps go.
FRACTIONS = np.array([1.0, 1.7, 0.55, 0.25, 0.08])
#: The shares of the summed effects by which a quadratic and an additive score may miss their predictions.
QUADRATIC, ADDITIVE = 1e-4, 2e-3
WIDE, SMALLEST_RADIUS = 1.0, 3e-4
MOST_SAMPLES = 100
#: Gains in the score, whose unit is the typical effect of moving one variable to a bound.
NEGLIGIBLE, WORTH_A_RESTART = 1e-4, 0.02


class Queue(NamedTuple):
    """The designs that a descent waits for. Each moves one variable of the origin, or else is a whole row."""

    variable: Ints
    #: A value for each variable, or a row for each design.
    to: Floats
    scores: Floats
    asked: Bools
    retried: Bools

    @classmethod
    def of(cls, to: Floats, variable: Ints | None = None) -> "Queue":
        variable = np.arange(0) if variable is None else variable
        return cls(variable, to, np.full(len(to), np.nan), np.zeros(len(to), bool), np.zeros(len(to), bool))

    def told(self, entries: Ints, results: Floats, origin: Floats, spacing: Floats) -> "Queue":
        """A single move that failed is tried once more, nearer to the origin."""
        to, scores = self.to.copy(), self.scores.copy()
        asked, retried = self.asked.copy(), self.retried.copy()
        scores[entries], asked[entries] = results, True
        if to.ndim == 1:
            again = entries[np.isnan(results) & ~retried[entries]]
            moved = self.variable[again]
            to[again] = on_cells(0.8 * to[again] + 0.2 * origin[moved], spacing[moved])
            asked[again], retried[again] = False, True
        return Queue(self.variable, to, scores, asked, retried)

    def designs(self, origin: Floats, entries: Ints) -> Floats:
        if self.to.ndim == 2:
            return self.to[entries]
        X = np.tile(origin, (len(entries), 1))
        X[np.arange(len(entries)), self.variable[entries]] = self.to[entries]
        return X


def stencil(x: Floats, radius: Floats) -> Floats:
    """(variables, 2): a value on each side of x, or two on one side where x is at a bound."""
    low, high = (x - radius).clip(0), (x + radius).clip(max=1)
    middle, margin = (low + high) / 2, 0.02 * (high - low)
    return np.column_stack(
        [np.where(x - low < margin, middle, low), np.where(high - x < margin, middle, high)]
    )


class Descent(NamedTuple):
    axes: Ints
    #: The width of a value's cell on each axis; 0 for a real variable.
    spacing: Floats
    #: The score is F @ weights, and `noise` is its standard deviation.
    weights: Floats
    noise: float
    best: Floats
    best_score: float
    #: The point that the lines run through.
    origin: Floats
    score: float
    #: The samples on each line, and by how much they change the origin's score.
    T: Floats
    Y: Floats
    radius: Floats
    phase: str
    queue: Queue
    leaps: int = 0
    #: The number of columns of T at the last merge.
    merged_at: int = 0
    #: The best score when the last wide stencil began.
    last_start: float = np.inf

    @classmethod
    def at(cls, x: Floats, axes: Ints, spacing: Floats, weights: Floats, noise: float) -> "Descent":
        none, radius = np.empty((len(x), 0)), np.full(len(x), WIDE)
        points = x, np.inf, x, np.inf
        return cls(axes, spacing, weights, noise, *points, none, none, radius, "origin", Queue.of(x[None]))

    def waiting(self) -> Ints:
        """The entries of the queue that are still to be evaluated."""
        return np.flatnonzero(~self.queue.asked)

    def told(self, entries: Ints, F: Floats, sweeps_left: float, workers: int) -> "Descent":
        """Take in results, NaN for failures. When the queue is through, the next phase fills it."""
        if not len(entries):
            return self
        queue = self.queue.told(entries, F @ self.weights, self.origin, self.spacing)
        descent = self._replace(queue=queue)
        if not queue.asked.all():
            return descent
        if (queue.scores < self.best_score).any():
            row = np.nanargmin(queue.scores, keepdims=True)
            descent = descent._replace(
                best=queue.designs(self.origin, row)[0], best_score=queue.scores[row[0]]
            )
        match self.phase:
            case "origin":
                return descent._restart()
            case "stencil":
                return descent._leap()
            case "leap":
                return descent._after_leap(sweeps_left, workers)
            case "lines":
                return descent._after_lines(sweeps_left, workers)
        return descent._after_merge(sweeps_left, workers)

    def _finished(self) -> "Descent":
        none = self.T[:, :0]
        return self._replace(
            phase="finished", queue=Queue.of(np.empty(0)), T=none, Y=none, leaps=self.leaps + 1
        )

    def _restart(self) -> "Descent":
        """Look across the whole box from the best point, unless that brought nothing last time."""
        if not self.best_score < self.last_start - WORTH_A_RESTART - 3 * self.noise:
            return self._finished()
        return self._replace(last_start=self.best_score)._stencil(np.full(len(self.axes), WIDE))

    def _stencil(self, radius: Floats) -> "Descent":
        to = on_cells(stencil(self.best, np.maximum(radius, self.spacing)), self.spacing[:, None])
        queue = Queue.of(to.ravel(), np.arange(len(to)).repeat(2))
        return self._replace(
            origin=self.best, score=self.best_score, radius=radius, phase="stencil", queue=queue
        )

    def _leap(self) -> "Descent":
        T = np.column_stack([self.origin, self.queue.to.reshape(-1, 2)])
        Y = np.column_stack([np.zeros(len(T)), self.queue.scores.reshape(-1, 2) - self.score])
        descent, rows = self._replace(T=T, Y=Y, phase="leap", merged_at=3), np.arange(len(T))
        slope, bend = descent._parabolas()
        best_sample = T[rows, np.nan_to_num(Y, nan=np.inf).argmin(axis=1)]
        steps = np.where(bend > 0, -slope / np.where(bend > 0, 2 * bend, 1), best_sample - self.origin)
        steps = steps.clip(-3 * self.radius, 3 * self.radius) * ~descent._flat()
        leaps = [self.origin + FRACTIONS[:, None] * steps, best_sample]
        if self._is_wide():
            side = T[rows, descent._better_side()]
            leaps += [self.origin + 0.43 * (side - self.origin) * (self.spacing == 0), side]
        return descent._replace(queue=Queue.of(on_cells(np.vstack(leaps), self.spacing)))

    def _is_wide(self) -> bool:
        return bool((self.radius == WIDE).all())

    def _flat(self) -> Bools:
        return np.asarray(abs(np.nan_to_num(self.Y)).max(axis=1) <= 3 * self.noise)

    def _better_side(self) -> Ints:
        """For each line, the column of its better stencil sample, or of the origin if both failed."""
        Y = np.nan_to_num(self.Y, nan=np.inf)
        Y[:, 0] = np.finfo(float).max
        return np.asarray(Y.argmin(axis=1))

    def _parabolas(self) -> tuple[Floats, Floats]:
        """Slopes at the origin, and coefficients of t^2. Both are 0 on a line with a failure."""
        slope, bend = parabola(self.T[:, [1, 0, 2]], self.Y[:, [1, 0, 2]])
        known = np.isfinite(slope)
        return np.where(known, slope, 0), np.where(known, bend, 0)

    def _after_leap(self, sweeps_left: float, workers: int) -> "Descent":
        descent, changes = self._replace(leaps=self.leaps + 1), self.queue.scores - self.score
        if self._is_wide():
            slope, bend = self._parabolas()
            steps = self.queue.to - self.origin
            sides = self.Y[np.arange(len(self.Y)), self._better_side()]
            effects, doubt = abs(sides).sum(), 4 * self.noise * (len(sides) + np.sqrt(len(sides)))
            misses = abs(changes - (steps * (slope + bend * steps)).sum(axis=1))[[0, -2]]
            if misses.max() <= QUADRATIC * effects + doubt and np.isfinite(self.Y).all():
                return descent._finished()
            # A design that failed, or that repeats a sample, says nothing against it.
            if not abs(changes[-1] - sides.sum()) > ADDITIVE * effects + doubt:
                return descent._lines(sweeps_left, workers)
        flat = self._flat()
        shrunk = np.maximum(abs(self.best - self.origin) / 2, 0.4 * self.radius.clip(max=0.5))
        radius = np.where(flat, 1.5 * self.radius, shrunk).clip(max=0.3)
        if (flat | (radius < np.maximum(SMALLEST_RADIUS, self.spacing / 2))).all() or self._stalled():
            return descent._restart()
        return descent._stencil(radius)

    def _stalled(self) -> bool:
        return bool(np.median(self.radius) < 0.003 and self.score - self.best_score < NEGLIGIBLE)

    def _lines(self, sweeps_left: float, workers: int) -> "Descent":
        """A new sample on each line, or several if there are more workers than lines."""
        T, Y = self.T, self.Y
        while T.shape[1] < MOST_SAMPLES:
            t = next_on_lines(T, Y, self.spacing, hurry=T.shape[1] + sweeps_left < 20)
            T = np.column_stack([T, t])
            if np.isnan(t).all() or np.isfinite(T[:, self.T.shape[1] :]).sum() >= 2 * workers - 1:
                break
            Y = np.column_stack([Y, [_interpolated(*line) for line in zip(t, T[:, :-1], Y, strict=True)]])
        new = T[:, self.T.shape[1] :]
        if np.isnan(new).all():
            return self._finished()
        return self._replace(
            T=T, phase="lines", queue=Queue.of(new[np.isfinite(new)], np.isfinite(new).nonzero()[0])
        )

    def _after_lines(self, sweeps_left: float, workers: int) -> "Descent":
        T, new = self.T.copy(), self.T[:, self.Y.shape[1] :].copy()
        taken = np.isfinite(new)
        T[:, self.Y.shape[1] :][taken], new[taken] = self.queue.to, self.queue.scores - self.score
        descent = self._replace(T=T, Y=np.hstack([self.Y, new]))
        following = descent._lines(sweeps_left, workers)
        # A merge keeps all other workers waiting, so with many it is put off while the search goes on.
        sweeps = T.shape[1] - self.merged_at
        due = following.phase == "finished" or min(sweeps_left / 2, 8 * workers / len(T) - 1) < sweeps
        x, changes = descent._best_on_lines()
        if due and np.count_nonzero(changes) > 1:
            return descent._replace(phase="merge", queue=Queue.of(x[None]), merged_at=T.shape[1])
        return following

    def _best_on_lines(self) -> tuple[Floats, Floats]:
        place = np.arange(len(self.Y)), np.nanargmin(self.Y, axis=1)
        return self.T[place], self.Y[place]

    def _after_merge(self, sweeps_left: float, workers: int) -> "Descent":
        (x, changes), score = self._best_on_lines(), self.queue.scores[0]
        if np.isnan(score):
            return self._lines(sweeps_left, workers)
        if score - self.score > changes.sum() / 2 + 4 * self.noise * len(x) + NEGLIGIBLE:  # not additive
            return self._stencil(np.full(len(x), 0.05))
        moved = self._replace(origin=x, score=score, Y=self.Y - changes[:, None])
        return moved._lines(sweeps_left, workers)


def _interpolated(t: float, T: Floats, Y: Floats) -> float:
    """A stand-in for a result that is not in yet."""
    order = np.argsort(T)[: np.isfinite(T).sum()]
    return float(np.interp(t, T[order], Y[order]))
