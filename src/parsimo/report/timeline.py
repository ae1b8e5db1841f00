"""When each worker was evaluating."""

from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.journal.record import Origin

from .style import BLUE, RED, Chart, Json, axis, figure, highlight, plain
from .table import Table
from .words import time_unit

MOST_WORKERS = 64
_MOST_BARS = 2_000
#: A stretch without any evaluation is a pause once it is longer than this, and than all the evaluating.
_PAUSE_SECONDS = 60


class Timeline(NamedTuple):
    chart: Chart
    workers: int
    #: Seconds from the first start to the last end, without the pauses.
    span: float
    paused: float
    #: The share of the workers' time that went into evaluations.
    busy: float
    #: Whether close bars are joined, and failures sampled.
    thinned: bool


def timeline(table: Table) -> Timeline | None:
    history, evaluated = table.result.history, table.result.evaluated
    if not len(history):
        return None
    start = history.start - history.start.min()
    end = np.maximum(history.end - history.start.min(), start)

    # A study resumed the next day would otherwise be two slivers.
    opens, closes = _joined(start, end, 0)
    gaps = opens[1:] - closes[:-1]
    cuts = np.append(0, np.cumsum(gaps * (gaps > max(_PAUSE_SECONDS, (closes - opens).sum()))))
    cut = cuts[np.searchsorted(opens, start, side="right") - 1]
    start, end = start - cut, end - cut
    span, worker, failed = float(end.max()), history.worker, history.failed

    order = np.argsort(worker, kind="stable")
    lanes = np.split(order, np.flatnonzero(np.diff(worker[order])) + 1)
    busy = sum(np.diff(_joined(start[rows], end[rows], 0), axis=0).sum() for rows in lanes)
    shown = lanes[:MOST_WORKERS]
    size, unit = time_unit(span)
    times = np.array([start, end]) / size
    thinned = sum(map(len, shown)) > _MOST_BARS
    if thinned:
        # Failures are sampled: joined, they would cover the successes between them.
        blur, step = (
            span / size * len(shown) / _MOST_BARS,
            2 * failed[np.concatenate(shown)].sum() // _MOST_BARS + 1,
        )
        working = [_joined(times[0, rows], times[1, rows], blur) for rows in shown]
        lost = [times[:, rows[failed[rows]][::step]] for rows in shown]
    else:
        working, lost = ([times[:, rows[own[rows]]] for rows in shown] for own in (~failed, failed))
    # White edges part bars that touch, but would hide thin ones.
    roomy = np.median(end - start) > span / 200
    traces = [_bars("evaluating", BLUE, working, "white" if roomy else BLUE), _bars("failed", RED, lost, RED)]
    y = axis(
        "worker",
        range=[len(shown) + 0.5, 0.5],
        dtick=len(shown) // 17 + 1,
        tick0=1,
        showgrid=False,
        showline=False,
    )
    height = 120 + min(26 * len(shown), 400)
    places = np.full((2, len(evaluated)), np.nan)
    places[:, evaluated.origin == Origin.PROPOSED] = times.mean(axis=0), np.unique_inverse(worker)[1] + 1
    reads = dict(zip("xy", map(table.plotted, places[:, table.result.designs.arrival]), strict=True))
    x, look = (
        axis(f"time ({unit})", rangemode="tozero"),
        {"barmode": "overlay", "bargap": 0.25, "hovermode": "closest"},
    )
    chart = Chart(
        "", figure([*traces, highlight(legend=False) | {"hoverinfo": "skip"}], x, y, height, reads, **look)
    )
    return Timeline(
        chart, len(lanes), span, float(cuts[-1]), min(float(busy) / (span * len(lanes) or 1), 1), thinned
    )


def _joined(start: Floats, end: Floats, gap: float) -> Floats:
    """The starts and the ends, as two rows, after joining stretches at most `gap` apart."""
    if not len(start):
        return np.empty((2, 0))
    order = np.argsort(start, kind="stable")
    start, end = start[order], end[order]
    opening = np.flatnonzero(np.append(True, start[1:] - np.maximum.accumulate(end)[:-1] > gap))
    return np.array([start[opening], np.maximum.reduceat(end, opening)])


def _bars(name: str, colour: str, lanes: list[Floats], edge: str) -> Json:
    start, end = np.hstack(lanes)
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "base": plain(start),
        "x": plain(end - start),
        "y": np.repeat(np.arange(len(lanes)) + 1, [lane.shape[1] for lane in lanes]).tolist(),
        "marker": {"color": colour, "line": {"color": edge, "width": 0.5}},
        "hovertemplate": "worker %{y}: %{base:.4g} to %{x:.4g}<extra></extra>",
    }
