"""`parsimo bench`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from parsimo.core.errors import InputError

from .cluster import dask_client

T = TypeVar("T")
Words = list[str] | None


class Format(StrEnum):
    terminal = "terminal"
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


def _grid(*names: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="The grid (lists take commas)", **more)


def _running(*names: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Running", **more)


def _output(*names: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Output", **more)


def bench(
    grid: Annotated[
        str | None, typer.Argument(help="A TOML file, or sapo-paper, sapo-ablation or rvea-wg-paper.")
    ] = None,
    problems: Annotated[
        Words, _grid("--problems", "--problem", help="Names, or paths like my.py:wing.")
    ] = None,
    algorithms: Annotated[Words, _grid("--algorithms", "--algorithm", help="Names or import paths.")] = None,
    add: Annotated[Words, _grid(help="Algorithms to compare beside the grid's own.")] = None,
    baseline: Annotated[str | None, _grid(help="The algorithm that the others are tested against.")] = None,
    runs: Annotated[int | None, _grid(help="Seeds for each problem and algorithm.")] = None,
    first_seed: Annotated[int | None, _grid(help="The first of those seeds.")] = None,
    budget: Annotated[int | None, _grid(help="Evaluations for each run.")] = None,
    generations: Annotated[int | None, _grid(help="The budget, in default populations.")] = None,
    read_at: Annotated[Words, _grid(help="Further numbers of evaluations to give totals for.")] = None,
    n_var: Annotated[Words, _grid(help="Numbers of variables.")] = None,
    n_obj: Annotated[Words, _grid(help="Numbers of objectives.")] = None,
    instance: Annotated[Words, _grid(help="Generated CEC 2017 instances, not the official one.")] = None,
    shifted: Annotated[
        bool, _grid("--shifted", help="Only the shifted variants; both with --plain.")
    ] = False,
    plain: Annotated[bool, _grid("--plain", help="Only the plain variants; both with --shifted.")] = False,
    reference: Annotated[Words, _grid(help="Score by the hypervolume up to this point.")] = None,
    quick: Annotated[bool, _grid("--quick", help="A small part of the grid, for a first look.")] = False,
    folder: Annotated[
        Path | None, _running(help="Keeps the runs.", show_default="parsimo-runs/bench")
    ] = None,
    stored_only: Annotated[
        bool, _running("--stored-only", help="Run nothing; show the stored runs.")
    ] = False,
    workers: Annotated[int | None, _running(help="How many runs are made at once.")] = None,
    scheduler: Annotated[str | None, _running(help="The address of a Dask scheduler.")] = None,
    format: Annotated[Format, _output(help="The form of the tables.")] = Format.terminal,
    at: Annotated[int | None, _output(help="Read the runs after this many evaluations.", min=1)] = None,
    median: Annotated[bool, _output("--median", help="Show medians, not means.")] = False,
    holm: Annotated[bool, _output("--holm", help="Apply Holm's correction.")] = False,
    plot: Annotated[Path | None, _output(help="Write convergence plots to this HTML file.")] = None,
) -> None:
    """Compare algorithms on problems over several seeds. Run it again to resume."""
    from parsimo import experiments

    if plot and plot.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The plots are a web page. Give --plot a name that ends in .html, not {plot}.")
    with dask_client(scheduler) as client:
        comparison = experiments.bench(
            grid,
            problems=_split("--problems", problems, str),
            algorithms=_split("--algorithms", algorithms, str),
            add=_split("--add", add, str) or (),
            baseline=baseline,
            runs=runs,
            first_seed=first_seed,
            budget=budget,
            generations=generations,
            read_at=_split("--read-at", read_at, int),
            n_var=_split("--n-var", n_var, int),
            n_obj=_split("--n-obj", n_obj, int),
            instance=_split("--instance", instance, int),
            shifted=[False] * plain + [True] * shifted or None,
            reference=_split("--reference", reference, float),
            quick=quick,
            folder=folder,
            stored_only=stored_only,
            workers=workers,
            client=client,
        )
    if format is Format.terminal:
        comparison.show(at=at, median=median, holm=holm)
    else:
        print(comparison.table(format.value, at=at, median=median, holm=holm), end="")
    if plot:
        try:
            comparison.plot().write_html(plot)
        except OSError as error:
            raise InputError(
                f"Cannot write {plot}: {error.strerror}. The runs are kept; name another file."
            ) from None
    if comparison.failures:
        raise typer.Exit(1)


def _split(option: str, given: Words, kind: Callable[[str], T]) -> list[T] | None:
    try:
        return [kind(word.strip()) for words in given for word in words.split(",")] if given else None
    except ValueError:
        raise InputError(f"{option} takes numbers joined by commas, such as 30,50, not {given}.") from None
