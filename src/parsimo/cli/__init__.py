"""Arguments in, text out. Each command imports what it needs when it runs, so that all start fast."""

import sys
from typing import Annotated

import typer

import parsimo
from parsimo.core.errors import ParsimoError

from .bench import bench
from .check import check
from .init import init
from .people import ask, tell
from .run import run
from .views import export, list_names, report, status

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (init, check, run, status, export, report, ask, tell, bench):
    app.command()(command)
app.command("list")(list_names)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"parsimo {parsimo.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find good designs when every evaluation is costly."""


def main() -> None:
    try:
        app(prog_name="parsimo")
    except (ParsimoError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
