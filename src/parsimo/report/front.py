"""The trade-off front: a scatter for two or three objectives, and parallel coordinates beyond."""

from .sample import is_start, on_front
from .style import BLUE, GREY, Chart, Json, axis, dots, figure, goal, highlight, start_dots, title, value_axis
from .table import Table
from .words import ends

_SHADES = [[0, "#f2c53d"], [0.35, "#3fb08a"], [0.7, "#2c6fb3"], [1, "#2b2a72"]]
#: The pixels that the name and the numbers of a parallel axis need. A narrower page scrolls sideways.
_AXIS_WIDTH = 84


def front_charts(table: Table) -> list[Chart]:
    objectives = table.result.definition.objectives
    if len(objectives) < 2 or not table.result.feasible:
        return []
    if len(objectives) > 3:
        return [Chart("", _parallel(table), _AXIS_WIDTH * len(objectives))]
    views = [(0, 1, None)] if len(objectives) == 2 else [(0, 1, 2), (0, 2, 1), (1, 2, 0)]
    return [
        Chart(f"{objectives[y].text} against {objectives[x].text}", _scatter(table, x, y, shade))
        for x, y, shade in views
    ]


def _scatter(table: Table, x: int, y: int, shade: int | None) -> Json:
    result, columns = table.result, table.having("objective")
    objectives, F, leading = result.definition.objectives, result.front.F, on_front(result)
    reads = {"x": columns[x], "y": columns[y]}
    look: Json = {"color": BLUE, "size": 10 if len(F) < 300 else 6, "line": {"color": "white", "width": 0.7}}
    if shade is not None:
        reads["shade"] = columns[shade]
        look |= {
            "colorscale": _SHADES,
            "cmin": F[:, shade].min(),
            "cmax": F[:, shade].max(),
            "reversescale": not objectives[shade].maximize,
            "colorbar": {
                "title": {"text": goal(objectives[shade]), "side": "right", "font": {"size": 13}},
                "thickness": 12,
                "outlinewidth": 0,
                "exponentformat": "e",
                "minexponent": 5,
            },
        }
    traces = [
        dots("beaten", table.members(result.designs.feasible & ~leading), color=GREY, size=5, opacity=0.7),
        dots("on the front", table.members(leading), **look),
        start_dots(table.members(is_start(result) & ~result.designs.failed)),
        highlight(),
    ]
    across, up = (value_axis(objectives[i], F[:, i]) for i in (x, y))
    return figure(traces, across, up, 600, reads)


def _parallel(table: Table) -> Json:
    """Lines in one SVG trace: Plotly's own parallel coordinates need WebGL, and cannot be clicked."""
    result = table.result
    objectives, F, signs = result.definition.objectives, result.front.minimized, result.definition.signs
    n_obj = len(objectives)
    axes = [
        {"column": column, "worst": worst, "best": best}
        for column, worst, best in zip(
            table.having("objective"), F.max(axis=0) * signs, F.min(axis=0) * signs, strict=True
        )
    ]
    lines = dots("on the front", table.members(on_front(result))) | {
        "mode": "lines",
        "line": {"color": BLUE, "width": 1, "simplify": False},
        "opacity": 0.7 if len(F) < 60 else 0.45,
    }
    marks = [
        {"x": i, "y": y, "text": text, "showarrow": False, "yanchor": anchor, "yshift": 8 * y - 4}
        for i, own in enumerate(axes)
        for y, (text, anchor) in enumerate(
            zip(ends(own["worst"], own["best"]), ("top", "bottom"), strict=True)
        )
    ]
    names = [title(objective.text, width=max(11, 120 // n_obj), lines=3) for objective in objectives]
    fixed = {"showgrid": False, "showline": False, "fixedrange": True}
    return figure(
        [lines, highlight(line=True)],
        axis(
            "", tickvals=list(range(n_obj)), ticktext=names, tickangle=0, range=[-0.4, n_obj - 0.6], **fixed
        ),
        axis("", tickvals=[0, 1], ticktext=["worst", "best"], range=[-0.1, 1.1], **fixed),
        460,
        {"axes": axes},
        annotations=marks,
        shapes=[
            {"type": "line", "x0": i, "x1": i, "y0": 0, "y1": 1, "line": {"color": GREY, "width": 1}}
            for i in range(n_obj)
        ],
    )
