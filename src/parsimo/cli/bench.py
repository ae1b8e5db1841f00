"""`parsimo bench`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Exit, Option

from parsimo.core.errors import InputError

from .cluster import dask_client

T = TypeVar("T")
Words = list[str] | None


class Format(StrEnum):
    terminal = "terminal"
    markdown = "markdown"
    csv = "csv"
    latex = "latex"


def bench(
    grid: Annotated[
        str | None, Argument(help="A TOML file, or sapo-paper, sapo-ablation or rvea-wg-paper.")
    ] = None,
    problems: Annotated[
        Words, Option("--problems", "--problem", help="Names, or paths like my.py:wing.")
    ] = None,
    algorithms: Annotated[Words, Option("--algorithms", "--algorithm", help="Names or import paths.")] = None,
    add: Annotated[Words, Option(help="Algorithms to compare beside the grid's own.")] = None,
    baseline: Annotated[str | None, Option(help="The algorithm that the others are tested against.")] = None,
    runs: Annotated[int | None, Option(help="Seeds for each problem and algorithm.")] = None,
    first_seed: Annotated[int | None, Option(help="The first of those seeds.")] = None,
    budget: Annotated[int | None, Option(help="Evaluations for each run.")] = None,
    generations: Annotated[int | None, Option(help="The budget, in default populations.")] = None,
    read_at: Annotated[Words, Option(help="Further numbers of evaluations to give totals for.")] = None,
    n_var: Annotated[Words, Option(help="Numbers of variables.")] = None,
    n_obj: Annotated[Words, Option(help="Numbers of objectives.")] = None,
    instance: Annotated[Words, Option(help="Generated CEC 2017 instances, not the official one.")] = None,
    shifted: Annotated[
        bool, Option("--shifted", help="Only the shifted variants; both with --plain.")
    ] = False,
    plain: Annotated[bool, Option("--plain", help="Only the plain variants; both with --shifted.")] = False,
    reference: Annotated[Words, Option(help="Score by the hypervolume up to this point.")] = None,
    quick: Annotated[bool, Option("--quick", help="A small part of the grid, for a first look.")] = False,
    folder: Annotated[Path | None, Option(help="Keeps the runs.", show_default="parsimo-runs/bench")] = None,
    stored_only: Annotated[bool, Option("--stored-only", help="Run nothing; show the stored runs.")] = False,
    workers: Annotated[int | None, Option(help="How many runs are made at once.")] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    format: Annotated[Format, Option(help="The form of the tables.")] = Format.terminal,
    at: Annotated[int | None, Option(help="Read the runs after this many evaluations.", min=1)] = None,
    median: Annotated[bool, Option("--median", help="Show medians, not means.")] = False,
    holm: Annotated[bool, Option("--holm", help="Apply Holm's correction.")] = False,
    plot: Annotated[Path | None, Option(help="Write convergence plots to this HTML file.")] = None,
) -> None:
    """Compare algorithms on problems over several seeds.

    Run it again to resume. Options replace the grid's own settings; join lists with commas.
    """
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
        raise Exit(1)


def _split(option: str, given: Words, kind: Callable[[str], T]) -> list[T] | None:
    try:
        return [kind(word.strip()) for words in given for word in words.split(",")] if given else None
    except ValueError:
        raise InputError(f"{option} takes numbers joined by commas, such as 30,50, not {given}.") from None
