"""The trade-off front: a scatter for two or three objectives, and parallel coordinates beyond."""

import numpy as np

from parsimo.core.arrays import Ints
from parsimo.operators.choosing import range_normalized
from parsimo.study.designs import Designs
from parsimo.study.result import Result

from .style import BLUE, GREY, Chart, Json, axis, dots, figure, goal, highlight, label, plain, value_axis
from .table import on_front
from .words import number

#: The most lines that parallel coordinates can show apart.
MOST_LINES = 150
_SHADES = [[0, "#f2c53d"], [0.35, "#3fb08a"], [0.7, "#2c6fb3"], [1, "#2b2a72"]]


def front_charts(result: Result, rows: Ints) -> list[Chart]:
    """`rows` of `result.evaluated` are drawn."""
    objectives = result.definition.objectives
    if len(objectives) < 2 or not result.feasible:
        return []
    leading = on_front(result)[rows]
    front = result.evaluated.take(rows[leading])
    if len(objectives) > 3:
        return [Chart("", _parallel(result, front))]
    beaten = result.evaluated.take(rows[~leading & result.evaluated.feasible[rows]])
    views = [(0, 1, None)] if len(objectives) == 2 else [(0, 1, 2), (0, 2, 1), (1, 2, 0)]
    return [
        Chart(
            f"{objectives[y].text} against {objectives[x].text}", _scatter(result, front, beaten, x, y, shade)
        )
        for x, y, shade in views
    ]


def _scatter(result: Result, front: Designs, beaten: Designs, x: int, y: int, shade: int | None) -> Json:
    objectives = result.definition.objectives
    hover = f"{label(objectives[x].text)} = %{{x:.6g}}<br>{label(objectives[y].text)} = %{{y:.6g}}"
    behind = dots(
        "beaten", beaten.F[:, x], beaten.F[:, y], beaten.id, hover, color=GREY, size=5, opacity=0.55
    )
    look: Json = {
        "color": BLUE,
        "size": 10 if len(front) < 300 else 6,
        "line": {"color": "white", "width": 0.7},
    }
    if shade is not None:
        hover += f"<br>{label(objectives[shade].text)} = %{{marker.color:.6g}}"
        bar = {
            "title": {"text": goal(objectives[shade]), "side": "right", "font": {"size": 13}},
            "thickness": 12,
            "outlinewidth": 0,
            "exponentformat": "e",
        }
        look |= {
            "color": plain(front.F[:, shade]),
            "colorscale": _SHADES,
            "reversescale": not objectives[shade].maximize,
            "colorbar": bar,
        }
    traces = [
        behind,
        dots("on the front", front.F[:, x], front.F[:, y], front.id, hover, **look),
        highlight("the design shown", *result.answer.F.T[[x, y]]),
    ]
    across, up = (value_axis(goal(objectives[i]), result.front.F[:, i]) for i in (x, y))
    return figure(traces, across, up, 630)


def _parallel(result: Result, front: Designs) -> Json:
    """Lines in one SVG trace: Plotly's own parallel coordinates need WebGL, and cannot be clicked."""
    objectives, whole = result.definition.objectives, result.front
    n_obj = len(objectives)
    order = np.random.default_rng(0).permutation(len(front))
    ends = [*np.flatnonzero(front.id == result.answer.id[0]), *front.minimized.argmin(axis=0)]
    drawn = front.take(list(dict.fromkeys([*ends, *order[:MOST_LINES]]))[:MOST_LINES])
    heights = 1 - range_normalized(whole.minimized)[np.isin(whole.id, drawn.id)]
    trials = whole.id[np.isin(whole.id, drawn.id)]
    # A click finds the nearest corner of a line, so lines get corners between the axes too.
    x = np.linspace(0, n_obj - 1, (n_obj - 1) * max(40 // n_obj, 1) + 1)
    Y = np.array([np.append(np.interp(x, np.arange(n_obj), row), np.nan) for row in heights]).round(4)
    lines = dots(
        "on the front",
        np.tile(np.append(x, np.nan).round(4), len(Y)),
        Y.ravel(),
        trials.repeat(len(x) + 1),
        "",
    )
    lines |= {
        "mode": "lines",
        "line": {"color": BLUE, "width": 1, "simplify": False},
        "opacity": 0.6 if len(Y) < 40 else 0.35,
    }
    answer = highlight("the design shown", x, Y[trials == result.answer.id[0]][0, :-1], line=True)
    best, worst = (extreme(whole.minimized, axis=0) * result.definition.signs for extreme in (np.min, np.max))
    marks = [
        {
            "x": i,
            "y": y,
            "text": number(value, 3),
            "showarrow": False,
            "yanchor": anchor,
            "yshift": shift,
            "font": {"size": 12 if n_obj < 20 else 8},
        }
        for values, y, anchor, shift in ((best, 1, "bottom", 2), (worst, 0, "top", -2))
        for i, value in enumerate(values.tolist())
    ]
    names = [label(objective.text, 24) for objective in objectives]
    return figure(
        [lines, answer],
        axis(
            "",
            tickvals=list(range(n_obj)),
            ticktext=names,
            range=[-0.3, n_obj - 0.7],
            showgrid=False,
            showline=False,
            fixedrange=True,
        ),
        axis(
            "",
            tickvals=[0, 1],
            ticktext=["worst", "best"],
            range=[-0.08, 1.08],
            showgrid=False,
            showline=False,
        ),
        440,
        annotations=marks,
        shapes=[
            {"type": "line", "x0": i, "x1": i, "y0": 0, "y1": 1, "line": {"color": GREY, "width": 1}}
            for i in range(n_obj)
        ],
    )
