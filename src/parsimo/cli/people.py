"""`parsimo ask` and `parsimo tell`: designs out as CSV, and results back."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from parsimo.core.errors import StudyError

from .options import AlgorithmName, AnyStudy, Budget, Seed, Stored, WarmStart, is_study_file, stored_path

if TYPE_CHECKING:
    from parsimo.study.ask_tell import Study


def _open(
    path: Path,
    study: Path | None,
    budget: int | None = None,
    algorithm: str | None = None,
    seed: int | None = None,
    warm_start: Path | None = None,
) -> "Study":
    from parsimo.core.problem import Problem
    from parsimo.study.ask_tell import Study
    from parsimo.study.result import load

    from .study_file import read_study

    stored = stored_path(path, study)
    if not is_study_file(path):
        problem = Problem.from_definition(load(stored).definition)
        return Study(problem, budget, algorithm, seed, study=stored, warm_start=warm_start)
    spec = read_study(path)
    return Study(spec.problem, *spec.overridden(budget, algorithm, seed), study=stored, warm_start=warm_start)


def ask(
    path: AnyStudy,
    count: Annotated[int, Option("--count", "-n", help="How many designs.")] = 1,
    pending: Annotated[
        bool, Option("--pending", help="Print again the designs that still await a result.")
    ] = False,
    study: Stored = None,
    budget: Budget = None,
    seed: Seed = None,
    algorithm: AlgorithmName = None,
    warm_start: WarmStart = None,
) -> None:
    """Print new designs as CSV, with empty columns for their outputs."""
    import numpy as np

    from parsimo.study.rows import column_name
    from parsimo.study.sheets import write_csv

    with _open(path, study, budget, algorithm, seed, warm_start) as opened:
        trials = opened.pending if pending else opened.ask(count)
        waiting = len(opened.pending)
    definition = opened.problem.definition
    X = np.reshape([trial.x for trial in trials], (len(trials), len(definition.space)))
    blanks = {name: [None] * len(X) for name in [*definition.outputs, column_name("failure", definition)]}
    numbers = {column_name("trial", definition): [trial.id for trial in trials]}
    write_csv(numbers | definition.space.columns(X) | blanks, sys.stdout)
    if not pending and len(trials) < count:
        print("The budget is spoken for, or no other design is left. --budget raises it.", file=sys.stderr)
    print(
        f"{waiting:,} awaiting a result. Fill in the outputs, then: parsimo tell {path} FILE.csv",
        file=sys.stderr,
    )


def tell(
    path: AnyStudy,
    results: Annotated[
        Path, Argument(metavar="RESULTS.csv", help="What `ask` printed, with outputs filled in.")
    ],
    study: Stored = None,
) -> None:
    """Read results from CSV, in any order. A file with one bad row changes nothing."""
    stored = stored_path(path, study)
    if not stored.is_file():
        raise StudyError(
            f"There is no study at {stored}. Start one with `parsimo ask`; --warm-start adds earlier results."
        )
    with _open(stored, None) as opened:
        print(f"Stored {opened.tell_file(results):,} new result(s).\n\n{opened.result()}")
