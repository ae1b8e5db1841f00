"""Puts the parts together, and writes the file."""

import time
import uuid
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

import parsimo
from parsimo.core.errors import InputError, listed
from parsimo.journal.store import is_database
from parsimo.study.failures import failure_groups
from parsimo.study.result import Result
from parsimo.study.summary import ENDINGS

from . import importance, standing, words
from .convergence import convergence_charts
from .findings import bound_findings, limit_findings
from .front import MOST_LINES, front_charts
from .standing import Limits, State
from .style import MOST_DOTS
from .table import Table, affordable_rows, telling_rows
from .timeline import MOST_WORKERS, timeline


def write_report(result: Result, path: Path, study_file: Path | None = None, watch_key: str = "") -> Path:
    """The file appears whole or not at all."""
    target = path.resolve()
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write the report to {path}. Give it a name that ends in .html.")
    if target.is_file() and is_database(target):
        raise InputError(f"{path} holds a study, which is unchanged. Give the report another name.")
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    page = _page(result)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(page, encoding="utf-8", errors="replace")
        partial.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write the report to {path}: {error.strerror}. Choose another place."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()
    return path


def plot(result: Result) -> Any:
    """The front, or else the convergence."""
    from plotly.graph_objects import Figure

    rows = telling_rows(result, MOST_DOTS)
    chart, *_ = front_charts(result, rows) or convergence_charts(result, rows)
    return Figure(chart.figure).update_traces(name="the knee", selector={"name": "the design shown"})


def notebook_html(result: Result) -> str:
    """The answer, without scripts."""
    return _render("notebook.html", result, table=Table(result, Limits(result), result.answer))


@np.errstate(all="ignore")  # a simulator's 1e308 overflows a chart's arithmetic, and leaves a gap there
def _page(result: Result) -> str:
    limits, most = Limits(result), affordable_rows(result)
    table = Table(result, limits, result.evaluated.take(telling_rows(result, most)))
    drawn = telling_rows(result, min(most, MOST_DOTS))
    tightest = limit_findings(result, limits)
    return _render(
        "report.html",
        result,
        table=table,
        drawn=len(drawn),
        front=front_charts(result, drawn),
        convergence=convergence_charts(result, drawn) if len(result.answer) else [],
        limits=tightest,
        bounds=bound_findings(result),
        importance=importance.importance(result, limits, tightest),
        model=importance,
        timeline=timeline(result),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )


def _render(template: str, result: Result, **parts: Any) -> str:
    return (
        _templates()
        .get_template(template)
        .render(
            result=result,
            title=result.definition.name or (result.path.stem if result.path else "Study"),
            headline=words.headline(result),
            ending=ENDINGS[result.stop_reason],
            failures=failure_groups(result.evaluated.failures),
            written=time.strftime("%Y-%m-%d %H:%M"),
            **parts,
        )
    )


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": words.number,
        "percent": words.percent,
        "counted": words.counted,
        "duration": words.duration,
        "listed": listed,
        "grouped": "{:,}".format,
    }
    environment.globals.update(
        State=State,
        version=parsimo.__version__,
        standing=standing,
        MOST_LINES=MOST_LINES,
        MOST_WORKERS=MOST_WORKERS,
    )
    return environment
