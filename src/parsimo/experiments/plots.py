"""Convergence plots: for each problem, every algorithm's median run and the middle half around it."""

from html import escape
from itertools import cycle
from math import ceil

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative
from plotly.subplots import make_subplots

from .grid import Grid
from .statistics import quartiles
from .summaries import Runs, course

COLUMNS = 3
ROW_PIXELS = 340
SAMPLES = 150


def convergence(grid: Grid, runs: Runs) -> go.Figure:
    cases = list(dict.fromkeys(case for case, _ in runs))
    n_columns = min(COLUMNS, len(cases))
    n_rows = ceil(len(cases) / n_columns)
    titles = [escape(case.name, quote=False) for case in cases]
    figure = make_subplots(
        n_rows, n_columns, subplot_titles=titles, horizontal_spacing=0.09, vertical_spacing=0.3 / n_rows
    )
    colours = dict(zip(grid.methods, cycle(qualitative.D3), strict=False))
    in_legend = set()
    for number, case in enumerate(cases):
        row, column = number // n_columns + 1, number % n_columns + 1
        shown = []
        for method in (method for method in grid.methods if (case, method) in runs):
            own = runs[case, method]
            steps = np.linspace(1, case.budget, SAMPLES) if case.measure.anytime else own[0].score.counts
            counts = np.unique(np.rint(steps))
            curves = case.measure.sign * quartiles(np.array([course(case, run, counts) for run in own]))
            low, median, high = np.where(np.isfinite(curves), curves, np.nan)
            shown += curves[np.isfinite(curves)].tolist()
            name, banded = escape(method.name, quote=False), np.isfinite(high)
            style = {"mode": "lines", "legendgroup": name, "name": name, "line_color": colours[method]}
            band = go.Scatter(
                x=np.append(counts[banded], counts[banded][::-1]),
                y=np.append(low[banded], high[banded][::-1]),
                fill="toself",
                fillcolor=colours[method],
                opacity=0.15,
                line_width=0,
                hoverinfo="skip",
                showlegend=False,
                **style,
            )
            line = go.Scatter(x=counts, y=median, showlegend=method not in in_legend, **style)
            figure.add_traces([band, line], row, column)
            in_legend.add(method)
        panel = figure.get_subplot(row, column)
        wide = bool(shown) and max(shown) > 10 * min(shown) > 0
        panel.xaxis.update(title="evaluations", range=[0, case.budget])
        panel.yaxis.update(
            title=case.measure.curve_title, type="log" if wide else "linear", exponentformat="e"
        )
    figure.update_layout(
        template="plotly_white",
        height=ROW_PIXELS * n_rows + 120,
        title="Median and middle half of the runs. A line starts once most runs are feasible.",
    )
    return figure
