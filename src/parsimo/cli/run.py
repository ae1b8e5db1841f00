"""`parsimo run`."""

import shlex
import sys
from typing import Annotated

from typer import Option

from .cluster import dask_client
from .options import AlgorithmName, Budget, Seed, Stored, StudyFile, WarmStart


def run(
    file: StudyFile,
    study: Stored = None,
    budget: Budget = None,
    seed: Seed = None,
    workers: Annotated[int | None, Option(help="How many evaluations run at once.")] = None,
    algorithm: AlgorithmName = None,
    warm_start: WarmStart = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Evaluate on this Dask scheduler's workers.")
    ] = None,
    timeout: Annotated[float | None, Option(help="End an evaluation after this many seconds.")] = None,
    max_time: Annotated[float | None, Option(help="Start no evaluation after this many seconds.")] = None,
    target: Annotated[
        list[float] | None, Option(help="Stop at a feasible design this good; once for each objective.")
    ] = None,
    stall: Annotated[int | None, Option(help="Stop after this many evaluations without a gain.")] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
) -> None:
    """Start or resume a study, and print the best design."""
    from parsimo.study.minimize import minimize

    from .study_file import read_study

    spec = read_study(file)
    settings, simulator = spec.settings, spec.simulator()
    with dask_client(scheduler) as client:
        try:
            result = minimize(
                spec.problem,
                *spec.overridden(budget, algorithm, seed),
                workers=settings.workers if workers is None else workers,
                timeout=simulator.timeout if timeout is None else timeout,
                study=study or file.with_suffix(".db"),
                warm_start=warm_start,
                client=client,
                progress=not quiet,
                max_time=settings.max_time if max_time is None else max_time,
                target=target or settings.target,
                stall=settings.stall if stall is None else stall,
                give_up_after=settings.give_up_after,
                retry_timeouts=simulator.retry_timeouts,
            )
        except (KeyboardInterrupt, SystemExit):
            print(f"To resume: {shlex.join(['parsimo', *sys.argv[1:]])}", file=sys.stderr)
            raise
    print(result)
    if len(result.history) and not len(result.answer):
        from parsimo.core.errors import SimulatorError
        from parsimo.study.health import explain

        raise SimulatorError(explain("Every evaluation failed", next(iter(result.history.failures.values()))))
