"""Progress against the evaluations paid for. A warm start is free, so it adds none."""

import numpy as np

from parsimo.core.arrays import Bools, Floats, Ints
from parsimo.journal.record import Origin
from parsimo.study.result import Result

from .style import (
    AMBER,
    BLUE,
    GREY,
    INK,
    MOST_DOTS,
    RED,
    Chart,
    Json,
    axis,
    dots,
    figure,
    goal,
    highlight,
    label,
    plain,
    value_axis,
)

_MOST_OBJECTIVES = 10
_HEIGHT = 380
#: The most numbers that the hypervolume curve works through.
_EFFORT = 2e8


def convergence_charts(result: Result, rows: Ints) -> list[Chart]:
    """`rows` of `result.evaluated` are drawn as dots. The lines take in every row."""
    evaluated, objectives = result.evaluated, result.definition.objectives
    if not result.feasible:
        title = "distance from the limits"
        return [
            Chart("", _progress(result, rows, result.shortfall, evaluated.eligible, 1, title, "distance"))
        ]
    charts = [Chart("Whole front", _front_progress(result))] if len(result.front) > 1 else []
    for objective, values, sign in zip(
        objectives[:_MOST_OBJECTIVES], evaluated.F.T, result.definition.signs, strict=False
    ):
        progress = _progress(
            result, rows, values, evaluated.feasible, sign, goal(objective), label(objective.text)
        )
        charts.append(Chart(objective.text, progress))
    return charts


def _paid(result: Result) -> Ints:
    return np.cumsum(result.evaluated.origin == Origin.PROPOSED)


def _progress(
    result: Result, rows: Ints, values: Floats, counts: Bools, sign: float, title: str, name: str
) -> Json:
    """`counts` marks the rows that can be the best so far."""
    evaluated, paid = result.evaluated, _paid(result)
    best = sign * np.minimum.accumulate(np.where(counts, sign * values, np.inf))
    failed, feasible = evaluated.failed[rows], evaluated.feasible[rows]
    imported = evaluated.origin[rows] != Origin.PROPOSED
    traces = [
        dots(
            kind,
            paid[own],
            values[own],
            evaluated.id[own],
            f"{name} = %{{y:.6g}}",
            color=colour,
            size=6,
            opacity=0.75,
            symbol=symbol,
        )
        for kind, own, colour, symbol in (
            ("breaks a limit", rows[~failed & ~feasible & ~imported], GREY, "circle"),
            ("feasible", rows[feasible & ~imported], BLUE, "circle"),
            ("warm start", rows[~failed & imported], AMBER, "diamond"),
        )
    ]
    lost = rows[failed]
    rug = dots(
        "failed",
        paid[lost],
        np.zeros(len(lost)),
        evaluated.id[lost],
        "failed",
        symbol="line-ns-open",
        size=9,
        color=RED,
    )
    traces += [rug | {"yaxis": "y2"}, _steps("best so far", paid, best)]
    answer = np.isin(evaluated.id, result.answer.id)
    traces.append(highlight("the answer", paid[answer], values[answer]) | {"showlegend": False})
    # A few wild designs must not flatten the rest.
    typical = np.quantile(values[counts], [0.1, 0.9], method="nearest") if counts.any() else np.empty(0)
    y = value_axis(title, np.concatenate([best, typical, values[answer]]))
    return figure(
        traces,
        _evaluations(paid),
        y,
        _HEIGHT,
        yaxis2={"overlaying": "y", "range": [-0.02, 1], "visible": False, "fixedrange": True},
    )


def _evaluations(paid: Ints) -> Json:
    last = int(paid.max(initial=1))
    return axis(
        "evaluations", range=[-0.015 * last, 1.02 * last], tickformat=",d", dtick=1 if last < 8 else None
    )


def _steps(name: str, paid: Ints, best: Floats) -> Json:
    corner = np.ones(len(best), bool)
    corner[1:-1] = best[1:-1] != best[:-2]
    # Thinned from the end, which must stay.
    changes = np.flatnonzero(corner)[:: -(corner.sum() // MOST_DOTS + 1)][::-1]
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": plain(paid[changes]),
        "y": plain(best[changes]),
        "line": {"shape": "hv", "color": INK, "width": 2},
        "hoverinfo": "skip",
    }


def _front_progress(result: Result) -> Json:
    evaluated, front, paid = result.evaluated, result.front.minimized, _paid(result)
    span = np.ptp(front, axis=0)
    # The reference point lies a tenth of the front's range beyond its worst values.
    gains = 1.1 - (evaluated.minimized - front.min(axis=0)) / np.where(span > 0, span, 1)
    useful = evaluated.feasible & (gains > 0).all(axis=1)
    volume = np.append(0, running_hypervolume(gains[useful]))[np.cumsum(useful)]
    line = _steps("hypervolume", paid, volume / volume[-1]) | {
        "fill": "tozeroy",
        "fillcolor": "rgba(37,99,201,0.1)",
    }
    line |= {"hoverinfo": "x+y", "line": {"shape": "hv", "color": BLUE, "width": 2}}
    y = axis("hypervolume, as a share of the latest", tickformat=".0%", range=[0, 1.05])
    return figure([line], _evaluations(paid), y, _HEIGHT, showlegend=False)


def running_hypervolume(gains: Floats) -> Floats:
    """An estimate, up to a factor, of the volume under the first 1, 2, ... rows of `gains`, all above 0.

    The volume is in proportion to the mean over directions of (the reach along it) ^ objectives. Each reach
    is a running maximum, so the whole curve costs as much as one estimate.
    """
    n, n_obj = gains.shape
    directions = abs(
        np.random.default_rng(0).normal(size=(int(np.clip(_EFFORT / max(gains.size, 1), 64, 2048)), n_obj))
    )
    stretches = (np.linalg.norm(directions, axis=1, keepdims=True) / directions).astype(np.float32)
    columns, volume = gains.T.astype(np.float32, order="C"), np.zeros(n)
    for stretch in stretches:
        reach = np.maximum.accumulate((columns * stretch[:, None]).min(axis=0))
        grew = np.flatnonzero(np.diff(reach, prepend=0))
        volume[grew] += np.diff(reach[grew].astype(float) ** n_obj, prepend=0)
    return np.cumsum(volume)
