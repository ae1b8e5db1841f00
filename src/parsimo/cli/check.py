"""`parsimo check`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from click import command, option

from parsimo.core.errors import InputError, SimulatorError, closest, listed, suggest

from . import options

if TYPE_CHECKING:
    from parsimo.core.arrays import Floats
    from parsimo.core.problem import Problem


@command
@options.study_file
@option("--at", metavar="NAME=VALUE", multiple=True, help="Use this value, not the middle of its range.")
def check(file: Path, at: tuple[str, ...]) -> None:
    """Run one evaluation and explain it. No study is stored."""
    import numpy as np

    from parsimo.evaluators import open_evaluator
    from parsimo.evaluators.base import Task
    from parsimo.journal.record import Record
    from parsimo.study.health import explain, warn_of_shadowed_outputs
    from parsimo.study.result import Result
    from parsimo.study.summary import margin_table, table

    from .study_file import read_study

    spec = read_study(file)
    problem, definition = spec.problem, spec.problem.definition
    X = _design(problem, at)
    with closing(open_evaluator(problem, 1, spec.simulator().timeout, None, file)) as evaluator:
        print(f"Design:\n{table(definition.space.design(X[0]).items())}", flush=True)
        _note_placeholders(problem)
        evaluator.start(Task(np.array([0]), X, 0))
        while not (finished := evaluator.collect()):
            evaluator.wait()
        evaluator.release()
    _, outcome, start, end = finished[0]

    record = Record(definition)
    record.set(budget=1, seed=0, algorithm=["check", {}])
    ids = record.add_designs(X, {})
    record.judge(X, ids, outcome)
    record.add_outcome(ids, outcome, start, end)
    warn_of_shadowed_outputs(record, ids)
    result = Result(record)
    outputs = [
        (name, values[0], outcome.units.get(name, "")) for name, values in result.history.outputs().items()
    ]
    print(f"\nOutputs, after {end - start:.3g} s:\n{table(outputs)}")
    if margins := result.margins(result.history):
        print(f"\n{margin_table(margins)}")
    if outcome.failures:
        remedy = "Mend the simulator or the names, or try another design with --at NAME=VALUE."
        raise SimulatorError(f"{explain('The evaluation failed', outcome.failures[0])}\n{remedy}")
    print(f"\nThe simulator works. Next: parsimo run {file}")


def _design(problem: "Problem", assignments: tuple[str, ...]) -> "Floats":
    """The middle of the box, or else a design that the rules allow, with the user's values put in."""
    import numpy as np

    from parsimo.rules import nearest_allowed
    from parsimo.tables.rows import read_variable
    from parsimo.tables.sheets import Sheet

    space = problem.definition.space
    U = np.random.default_rng(0).random((1_000 if problem.has_rules else 1, len(space.axes)))
    U[0] = 0.5
    X = nearest_allowed(problem.definition)(U)
    for assignment in assignments:
        name, _, value = (part.strip() for part in assignment.partition("="))
        if name not in space.names:
            raise InputError(f'"{name}" is not a variable. {suggest(name, space.names)}')
        X[:, space.names.index(name)] = read_variable(
            Sheet("--at", [name], [[value]], [1]), name, problem.definition
        )
    allowed = np.flatnonzero(space.contains(X) & problem.allows(X))
    if not len(allowed):
        raise InputError(
            "That design breaks a bound or a rule in `require`. Give other values with --at NAME=VALUE."
        )
    return X[allowed[:1]]


def _note_placeholders(problem: "Problem") -> None:
    placeholders = getattr(problem.function, "placeholders", [])
    names = problem.definition.space.names
    unused = [name for name in names if name not in placeholders]
    if placeholders and unused:
        print(f"\nNote: {listed(unused)} fill no placeholder, so the program gets them only in inputs.json.")
        for name in unused:
            if match := closest(name, set(placeholders) - set(names)):
                print(f"Is {{{match}}} meant to be {{{name}}}?")
