"""What the charts share. They are plain Plotly JSON, which takes a hundredth of the time of its objects."""

import math
from html import escape
from typing import Any, NamedTuple

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.expressions import Objective

Json = dict[str, Any]

BLUE, AMBER, RED, GREY, INK, GRID = "#2563c9", "#e08a00", "#cc3344", "#aab3c0", "#1c2433", "#e9edf3"
#: The most dots in a chart. All are SVG, since remote desktops and printers often lack WebGL.
MOST_DOTS = 2_000


class Chart(NamedTuple):
    #: Its name among the charts that share a place.
    tab: str
    figure: Json


def label(text: str, longest: int = 60) -> str:
    """Plotly reads tags, entities and %{fields} in text, and hands $...$ to MathJax."""
    text = text if len(text) <= longest else f"{text[: longest - 1]}\u2026"
    return escape(text, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def goal(objective: Objective) -> str:
    return f"{label(objective.text)} ({'higher' if objective.maximize else 'lower'} is better)"


def plain(values: Any) -> list[Any]:
    """JSON has no NaN, and Plotly leaves a gap at null."""
    return [value if math.isfinite(value) else None for value in np.asarray(values, dtype=float).tolist()]


def dots(name: str, x: Any, y: Any, trials: Any, hover: str, **marker: Any) -> Json:
    """Designs that can be picked: `customdata` holds their trial numbers."""
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": plain(x),
        "y": plain(y),
        "customdata": np.asarray(trials).tolist(),
        "hovertemplate": f"trial %{{customdata}}<br>{hover}<extra></extra>",
        "marker": marker,
    }


def highlight(name: str, x: Any, y: Any, line: bool = False) -> Json:
    """It starts on the answer, and the page moves it to each pick."""
    ring = {"size": 17, "symbol": "circle-open", "color": RED, "line": {"width": 2.5}}
    look = (
        {"mode": "lines", "line": {"color": RED, "width": 3}} if line else {"mode": "markers", "marker": ring}
    )
    return {
        "type": "scatter",
        "name": name,
        "meta": "pick",
        "x": plain(x),
        "y": plain(y),
        "hoverinfo": "skip",
    } | look


def axis(title: str, **settings: Any) -> Json:
    look = {
        "gridcolor": GRID,
        "linecolor": GREY,
        "zeroline": False,
        "automargin": True,
        "exponentformat": "e",
        "minexponent": 5,
    }
    return {"title": {"text": title, "standoff": 10, "font": {"size": 13}}} | look | settings


def value_axis(title: str, focus: Floats) -> Json:
    """An axis that frames `focus`, on a log scale if a straight one would squash most of it."""
    focus = focus[np.isfinite(focus)]
    if not len(focus) or focus.min() == focus.max():
        return axis(title)
    log = focus.min() > 0 and focus.max() / 10 > np.median(focus)
    low, high = map(float, np.log10([focus.min(), focus.max()]) if log else (focus.min(), focus.max()))
    room = 0.07 * high - 0.07 * low
    ticks = {"dtick": "D2", "minorloglabels": "complete"} if log and high - low < 3 else {}
    return axis(
        title + ", log scale" * bool(log),
        type="log" if log else "linear",
        range=plain([low - room, high + room]),
        **ticks,
    )


def figure(traces: list[Json], x: Json, y: Json, height: int, **layout: Any) -> Json:
    look = {
        "xaxis": x,
        "yaxis": y,
        "height": height,
        "font": {"family": "system-ui, Segoe UI, Helvetica, Arial, sans-serif", "size": 13, "color": INK},
        "margin": {"l": 60, "r": 20, "t": 40, "b": 50},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "showlegend": True,
        "hovermode": "closest",
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
    }
    return {"data": [trace for trace in traces if trace["x"]], "layout": look | layout}
