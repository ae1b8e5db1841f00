"""Whether the simulator at hand is the one that a study's results came from."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from parsimo.core.definition import Definition
from parsimo.core.fingerprints import READING, changed_parts, difference, differences
from parsimo.core.outcome import as_cells
from parsimo.core.problem import Problem
from parsimo.evaluators.command import Command
from parsimo.evaluators.formats import uses
from parsimo.evaluators.outputs.quantities import converted
from parsimo.evaluators.outputs.spec import OutputSpec
from parsimo.evaluators.sources import function_parts
from parsimo.journal.record import Record


def known_simulator(record: Record) -> dict[str, str]:
    """As it was when the study last met it."""
    return record.settings.get("simulator") or record.definition.simulator


def note_simulator(record: Record, problem: Problem) -> None:
    """For a study that meets its simulator for the first time, or for the first time in this release."""
    if not known_simulator(record):
        record.set(simulator=problem.definition.simulator or None)
    if not problem.definition.simulator and (modules := function_parts(problem.function)):
        record.set(modules=record.settings.get("modules", {}) | modules)
    if isinstance(problem.function, Command) and "strict_from" not in record.settings:
        record.set(strict_from=len(record.results))


def simulator_changes(record: Record, problem: Problem) -> Iterator[str]:
    """Those after which the stored results no longer hold."""
    before, now = known_simulator(record), problem.definition.simulator
    if not now and (modules := record.settings.get("modules")):
        yield from differences(modules, function_parts(problem.function))
    if not before or not now:  # people in the loop, and ask/tell, come without the simulator
        return
    names = changed_lines(record, problem.definition)
    for part in changed_parts(before, now):
        is_reading = part.startswith(READING[: READING.index("{")])
        if not is_reading or (part in names and not _can_follow(record, names[part], before, now)):
            yield difference(part, before, now)
    if isinstance(command := problem.function, Command) and "strict_from" not in record.settings:
        variables = problem.definition.space.declared
        for template in command.fillable if record.n_evaluated else ():
            for placeholder in (found for found in uses(template, variables) if found.spec):
                yield f"{placeholder.text} in {template.source} was left unfilled by the release that ran it"


def changed_lines(record: Record, definition: Definition) -> dict[str, str]:
    """The outputs whose line has changed, and of which the study holds values."""
    parts = set(changed_parts(known_simulator(record), definition.simulator))
    columns = stored_columns(record) if parts else {}
    return {READING.format(name): name for name in columns if READING.format(name) in parts}


def stored_columns(record: Record) -> dict[str, list[Any]]:
    """Every output that has a stored value, by result row."""
    used = record.definition.layout.split(record.results.view["Y"])
    columns = record.extra_columns(np.arange(len(record.results)))
    columns |= {name: as_cells(values) for name, values in used.items()}
    return {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}


def stated_spec(fingerprint: Mapping[str, str], name: str) -> OutputSpec:
    return OutputSpec(**json.loads(fingerprint.get(READING.format(name), "{}")))


def _can_follow(record: Record, name: str, before: Mapping[str, str], now: Mapping[str, str]) -> bool:
    """Whether the stored values of this output are what the new line would have read, but for their unit."""
    old, new = stated_spec(before, name), stated_spec(now, name)
    unit = record.settings.get("units", {}).get(name, "")
    if new.unit is not None and converted(1.0, unit, new.unit) is None:
        return False
    changed = {key for key, value in vars(new).items() if key != "unit" and value != getattr(old, key)}
    if record.settings.get("strict_from", len(record.results)):  # the first release took the last value
        return not changed or (changed == {"take"} and old.take is None and new.take == "last")
    had_one_value = old.take is None and old.column is None
    was_asked = any(f'"{name}"' in held["reason"] for held in held_runs(record).values())
    if was_asked and (had_one_value or "take" not in changed):
        return True
    return not changed or (changed == {"take"} and had_one_value and new.take != "all")


def held_runs(record: Record) -> dict[str, dict[str, Any]]:
    held = record.settings.get("held") or {}
    return {id: about for id, about in held.items() if record.result_row.view[int(id)] < 0}
