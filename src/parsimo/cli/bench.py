"""`parsimo bench`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from click import Choice, IntRange, argument, command, option
from click.exceptions import Exit

from parsimo.core.errors import InputError

from . import options
from .cluster import dask_client

Function = TypeVar("Function", bound=Callable[..., Any])


def _list_option(
    *names: str, kind: Callable[[str], object] = str, help: str
) -> Callable[[Function], Function]:
    """It may be repeated, and its values joined by commas."""

    def split(_context: object, _parameter: object, given: tuple[str, ...]) -> list[object] | None:
        try:
            return [kind(word.strip()) for words in given for word in words.split(",")] or None
        except ValueError:
            raise InputError(
                f"{names[0]} takes numbers joined by commas, such as 30,50, not {list(given)}."
            ) from None

    return option(*names, multiple=True, callback=split, metavar="LIST", help=help)


@command
@argument("grid", required=False)
@_list_option("--problems", "--problem", help="Names, or paths like my.py:wing.")
@_list_option("--algorithms", "--algorithm", help="Names or import paths.")
@_list_option("--add", help="Algorithms to compare beside the grid's own.")
@option("--baseline", help="The algorithm that the others are tested against.")
@option("--runs", type=int, help="Seeds for each problem and algorithm.")
@option("--first-seed", type=int, help="The first of those seeds.")
@option("--budget", type=int, help="Evaluations for each run.")
@option("--generations", type=int, help="The budget, in default populations.")
@_list_option("--read-at", kind=int, help="Further numbers of evaluations to give totals for.")
@_list_option("--n-var", kind=int, help="Numbers of variables.")
@_list_option("--n-obj", kind=int, help="Numbers of objectives.")
@_list_option("--instance", kind=int, help="Generated CEC 2017 instances, not the official one.")
@option("--shifted", is_flag=True, help="Only the shifted variants; both with --plain.")
@option("--plain", is_flag=True, help="Only the plain variants; both with --shifted.")
@_list_option("--reference", kind=float, help="Score by the hypervolume up to this point.")
@option("--quick", is_flag=True, help="A small part of the grid, for a first look.")
@option("--folder", type=Path, help="Keeps the runs. By default parsimo-runs/bench.")
@option("--stored-only", is_flag=True, help="Run nothing; show the stored runs.")
@option("--workers", type=int, help="How many runs are made at once.")
@options.scheduler
@option(
    "--format",
    type=Choice(["terminal", "markdown", "csv", "latex"]),
    default="terminal",
    help="Of the tables.",
)
@option("--at", type=IntRange(min=1), help="Read the runs after this many evaluations.")
@option("--median", is_flag=True, help="Show medians, not means.")
@option("--holm", is_flag=True, help="Apply Holm's correction.")
@option("--plot", type=Path, help="Write convergence plots to this HTML file.")
def bench(
    grid: str | None,
    shifted: bool,
    plain: bool,
    scheduler: str | None,
    format: Any,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Compare algorithms on problems over several seeds.

    GRID is a TOML file, or sapo-paper, sapo-ablation or rvea-wg-paper. Run it again to resume. Options
    replace the grid's own settings; join lists with commas.
    """
    from parsimo import experiments

    if plot and plot.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The plots are a web page. Give --plot a name that ends in .html, not {plot}.")
    view = {name: settings.pop(name) for name in ("at", "median", "holm")}
    variants = [False] * plain + [True] * shifted or None
    with dask_client(scheduler) as client:
        comparison = experiments.bench(grid, shifted=variants, client=client, **options.given(settings))
    if format == "terminal":
        comparison.show(**view)
    else:
        print(comparison.table(format, **view), end="")
    if plot:
        try:
            comparison.plot().write_html(plot)
        except OSError as error:
            raise InputError(
                f"Cannot write {plot}: {error.strerror}. The runs are kept; name another file."
            ) from None
    if comparison.failures:
        raise Exit(1)
