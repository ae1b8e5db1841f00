"""The arrays of the design that is shown: against their limits, and a fitted one over its data."""

import re
from collections.abc import Iterator

import numpy as np

from parsimo.core.arrays import Floats
from parsimo.core.definition import Definition
from parsimo.core.formulas import Constant, Formula, Name, Operation, parts_of
from parsimo.study.designs import Designs, as_table

from .columns import Series, is_array
from .style import AMBER, BLUE, GREY, INK, RED, Chart, Json, axis, figure, label, plain, title
from .table import Table

_MOST_ARRAYS = 20
#: About 4 MB of a page. With long arrays, only the first designs of the table have theirs.
_MOST_CELLS = 400_000
_MOST_MARKERS = 200


def array_charts(table: Table) -> list[Chart]:
    """The fits come first. Their numbers join the table's series."""
    if table.answer is None:
        return []
    definition, answer = table.result.definition, _arrays(table.result.answer)
    fits = [fit for objective in definition.objectives for fit in _compared(objective.value)][:_MOST_ARRAYS]
    names = list(answer)[:_MOST_ARRAYS]
    width = sum(answer[name].size for name in names) + sum(np.size(data.value) for _, data in fits)
    if not width:
        return []
    designs = table.designs.take(slice(max(_MOST_CELLS // width, 2)))
    arrays, charts = _arrays(designs), []
    table.series += [Series(name, arrays[name]) for name in names]
    for model, data in fits:
        if isinstance(model, Name) and model.name in names:
            index = names.index(model.name)
        else:
            index = len(table.series)
            table.series.append(Series("", model(definition.by_name(designs.X, designs.Y))))
        charts.append(_fit(index, getattr(model, "name", "model"), data, _abscissa(data, definition, answer)))
    fitted = {chart.figure["reads"]["series"] for chart in charts}
    for index, name in enumerate(names):
        bounds = list(_bounds(name, definition))
        if bounds or index not in fitted:
            charts.append(_profile(index, table.series[index], bounds))
    return charts


def _arrays(designs: Designs) -> dict[str, Floats]:
    layout = designs.definition.space.layout
    outputs = {name: as_table(cells) for name, cells in designs.outputs().items() if is_array(cells)}
    numbers = designs.definition.space.columns(designs.X) if layout.sizes else {}
    for name in layout.sizes:
        elements = [numbers[element] for element in layout.labels[layout.slices[name]]]
        if all(isinstance(element[0], int | float | np.number) for element in elements):
            outputs[name] = np.column_stack(elements).astype(float)
    return outputs


def _compared(formula: Formula) -> Iterator[tuple[Formula, Constant]]:
    """What a formula subtracts from an array of data, or divides by one, and that data."""
    match formula:
        case Operation("-", (model, Constant(value) as data) | (Constant(value) as data, model)) | Operation(
            "-", (Operation("/", (model, Constant(value) as data)), Constant(1))
        ) if np.size(value) > 1:
            yield model, data
        case _:
            for part in parts_of(formula):
                yield from _compared(part)


def _abscissa(data: Constant, definition: Definition, answer: dict[str, Floats]) -> tuple[str, Floats]:
    """A rising array as long as the data that no formula uses, such as the times; or else the index."""
    used = set(re.findall(r"[\w.]+", " ".join(formula.text for formula in definition.formulas)))
    for name, values in (definition.data | answer).items():
        values = np.ravel(values)
        if name not in used and len(values) == np.size(data.value) and (np.diff(values) > 0).all():
            return name, values
    return "element", np.arange(np.size(data.value), dtype=float)


def _bounds(name: str, definition: Definition) -> Iterator[tuple[str, Floats | float]]:
    """The constants that limits compare the array with, or its magnitude."""
    for limit in definition.limits:
        for side, other in ((limit.left, limit.right), (limit.right, limit.left)):
            if isinstance(other, Constant) and side in (Name(name), Operation("abs", (Name(name),))):
                yield limit.text, other.value
                if side != Name(name):
                    yield "", -other.value


def _trace(
    name: str, x: Floats, y: Floats | float | None, colour: str, mode: str = "", **line: object
) -> Json:
    """Without `y`, the page fills in the design that is shown."""
    return {
        "type": "scatter",
        "mode": mode or ("lines+markers" if len(x) <= _MOST_MARKERS else "lines"),
        "name": label(name),
        "showlegend": bool(name),
        "x": plain(x),
        "line": {"color": colour, "width": 1.5, **line},
        "marker": {"color": colour, "size": 5},
        "hovertemplate": "%{x:.6g}, %{y:.6g}<extra></extra>",
    } | ({"meta": "series"} if y is None else {"y": plain(np.broadcast_to(np.ravel(y), len(x)))})


def _profile(index: int, series: Series, bounds: list[tuple[str, Floats | float]]) -> Chart:
    x = np.arange(series.values.shape[1], dtype=float)
    traces = [
        *(
            _trace(text, x if np.size(y) > 1 else x[[0, -1]], y, RED, "lines", dash="dash")
            for text, y in bounds
        ),
        _trace("the answer", x, series.values[0], GREY),
        _trace("the design shown", x, None, BLUE),
    ]
    across = axis("element", tickformat=",d", dtick=1 if len(x) < 12 else None)
    reads = {"series": index}
    return Chart(
        series.name, figure(traces, across, axis(title(series.name)), 360, reads, hovermode="closest")
    )


def _fit(index: int, name: str, data: Constant, abscissa: tuple[str, Floats]) -> Chart:
    along, x = abscissa
    dotted, measured = "markers" if len(x) <= 5 * _MOST_MARKERS else "lines", data.name or "data"
    traces = [
        _trace(measured, x, data.value, INK, dotted),
        _trace(f"{name} of the design shown", x, None, BLUE, "lines", width=2.5),
        _trace("", x, None, AMBER, dotted) | {"yaxis": "y2", "less": 0},
    ]
    logarithmic = x[0] > 0 and x[-1] > 10 * np.median(x)
    return Chart(
        f"{name} against {measured}",
        figure(
            traces,
            axis(title(along), anchor="y2", type="log" if logarithmic else "linear"),
            axis(title(name), domain=[0.34, 1]),
            480,
            {"series": index},
            yaxis2=axis("residual", domain=[0, 0.27], zeroline=True, zerolinecolor=GREY),
            hovermode="closest",
        ),
    )
