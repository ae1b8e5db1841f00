"""How far a grid has come, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LOG_LINE_SECONDS = 10


@contextmanager
def counting(stored: int, total: int, show: bool) -> Iterator[Callable[[], None]]:
    """Yields the call that counts one more run. A terminal gets a bar, and a log a line now and then."""
    console = Console(file=sys.stderr, force_jupyter=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    live = show and console.is_terminal
    bar = Progress(*columns, console=console, transient=True, disable=not live, speed_estimate_period=3600)
    task = bar.add_task("Runs", total=total, completed=stored)
    shown_at = -float("inf")

    def advance(runs: int = 1) -> None:
        nonlocal shown_at
        bar.advance(task, runs)
        if show and not live and (bar.finished or time.monotonic() - shown_at >= LOG_LINE_SECONDS):
            shown_at = time.monotonic()
            print(f"{bar.tasks[0].completed:,} of {total:,} runs done", file=sys.stderr, flush=True)

    with bar:
        advance(0)
        yield advance
