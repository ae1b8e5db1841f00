"""A program's outputs are read as the user means them, or the run stops and waits for a line under [outputs].

An evaluation that cannot be read yet is held: its design stays pending, and the study notes its folder or its
values. The next start reads it again, with the lines that were added.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parsimo.core.arrays import Ints
from parsimo.core.definition import Definition
from parsimo.core.fingerprints import READING, changed_parts, difference, differences
from parsimo.core.outcome import Failure, Outcome, as_cells, read_outputs
from parsimo.core.problem import Problem
from parsimo.evaluators.command import Command, log_tail
from parsimo.evaluators.formats import uses
from parsimo.evaluators.outputs.choosing import Unclear, line_to_add
from parsimo.evaluators.outputs.quantities import converted
from parsimo.evaluators.outputs.spec import OutputSpec
from parsimo.evaluators.sources import function_parts
from parsimo.journal.record import Record

from .failures import lacks_outputs
from .summary import printable

NOTICE = "The stored evaluations now follow the changed [outputs]. None is paid for again."
#: Failures of programs that ended well, which another way of reading may take back.
_MISREAD = ("no value for ", 'output "', "the program did not write ")


def known_simulator(record: Record) -> dict[str, str]:
    """As it was when the study last met it."""
    return record.settings.get("simulator") or record.definition.simulator


def simulator_changes(record: Record, problem: Problem) -> Iterator[str]:
    """Those after which the stored results no longer hold."""
    before, now = known_simulator(record), problem.definition.simulator
    if not now and (modules := record.settings.get("modules")):
        yield from differences(modules, function_parts(problem.function))
    if not before or not now:  # people in the loop, and ask/tell, come without the simulator
        return
    names = _by_part(record, problem.definition)
    for part in changed_parts(before, now):
        is_reading = part.startswith(READING[: READING.index("{")])
        if not is_reading or (part in names and not _can_follow(record, names[part], before, now)):
            yield difference(part, before, now)
    if isinstance(command := problem.function, Command) and "strict_from" not in record.settings:
        variables = problem.definition.space.declared
        for template in command.fillable if record.n_evaluated else ():
            for placeholder in (found for found in uses(template, variables) if found.spec):
                yield f"{placeholder.text} in {template.source} was left unfilled by the release that ran it"


def _by_part(record: Record, definition: Definition) -> dict[str, str]:
    """The outputs whose line has changed, and of which the study holds values."""
    parts = set(changed_parts(known_simulator(record), definition.simulator))
    columns = _columns(record) if parts else {}
    return {READING.format(name): name for name in columns if READING.format(name) in parts}


def _columns(record: Record) -> dict[str, list[Any]]:
    """Every output that has a stored value, by result row."""
    used = record.definition.layout.split(record.results.view["Y"])
    columns = record.extra_columns(np.arange(len(record.results)))
    columns |= {name: as_cells(values) for name, values in used.items()}
    return {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}


def _spec(fingerprint: Mapping[str, str], name: str) -> OutputSpec:
    return OutputSpec(**json.loads(fingerprint.get(READING.format(name), "{}")))


def _can_follow(record: Record, name: str, before: Mapping[str, str], now: Mapping[str, str]) -> bool:
    """Whether the stored values of this output are what the new line would have read, but for their unit."""
    old, new = _spec(before, name), _spec(now, name)
    unit = record.settings.get("units", {}).get(name, "")
    if new.unit is not None and converted(1.0, unit, new.unit) is None:
        return False
    changed = {key for key, value in vars(new).items() if key != "unit" and value != getattr(old, key)}
    if record.settings.get("strict_from", len(record.results)):  # the first release took the last value
        return not changed or (changed == {"take"} and old.take is None and new.take == "last")
    had_one_value = old.take is None and old.column is None
    was_asked = any(f'"{name}"' in held["reason"] for held in _held(record).values())
    if was_asked and (had_one_value or "take" not in changed):
        return True
    return not changed or (changed == {"take"} and had_one_value and new.take != "all")


def _held(record: Record) -> dict[str, dict[str, Any]]:
    held = record.settings.get("held") or {}
    return {id: about for id, about in held.items() if record.result_row.view[int(id)] < 0}


def hold(record: Record, ids: Ints, outcome: Outcome, start: float, end: float, worker: int) -> bool:
    """Keep a run out of the results, if the user must first say how it is read."""
    if not outcome.units and not outcome.failures:
        return False
    values = _values(record, outcome) if _compare_units(record, outcome) else None
    failure = outcome.failures.get(0)
    if not failure or failure.kind != "unclear":
        return False
    about: dict[str, Any] = {"reason": failure.reason, "folder": failure.folder, "when": [start, end, worker]}
    about |= {"values": values, "units": outcome.units} if values else {}
    record.set(held=_held(record) | {str(ids[0]): about})
    return True


def _values(record: Record, outcome: Outcome) -> dict[str, Any]:
    used = (
        outcome.layout.row(outcome.Y[0])
        if outcome.layout
        else zip(record.definition.outputs, outcome.Y[0], strict=True)
    )
    values = {name: cells[0] for name, cells in outcome.extras.items()} | dict(used)
    return {name: np.asarray(value).tolist() for name, value in values.items()}


def _compare_units(record: Record, outcome: Outcome) -> bool:
    """900 Hz must not beat 1.2 kHz. Returns whether this alone makes the outcome unclear."""
    _adopt_table_units(record, outcome)
    known, failure = record.settings.get("units", {}), outcome.failures.get(0)
    if failure and failure.kind == "unclear":
        return False
    is_sound = not failure or lacks_outputs(failure.reason)
    outputs = record.definition.outputs
    other = [name for name, unit in outcome.units.items() if known.get(name, unit) != unit]
    needed = [name for name in other if name in outputs]
    if needed and not failure:
        reason = "\n".join(_change_of_unit(record, name, outcome.units[name]) for name in needed)
        outcome.failures[0] = Failure(reason, kind="unclear", folder=outcome.folder)
        return True
    for name in other:
        outcome.extras.pop(name, None)
        if name in outputs:
            outcome.Y[:, outcome.layout.slices[name] if outcome.layout else outputs.index(name)] = np.nan
    # What a program prints as it fails, such as "mass = 0", does not set the unit.
    new = {name: unit for name, unit in outcome.units.items() if name not in known and (unit or not failure)}
    if new and is_sound:
        record.set(units=known | new)
    return False


def _adopt_table_units(record: Record, outcome: Outcome) -> None:
    """Rows that came in grams are no match for a program that turns out to print kilograms."""
    known = record.settings.get("units", {})
    for name, stated in record.settings.get("table_units", {}).items():
        if name not in known and converted(1.0, outcome.units.get(name, ""), stated) not in (None, 1.0):
            record.set(units=(known := known | {name: stated}))


def _change_of_unit(record: Record, name: str, unit: str) -> str:
    before, spec = record.settings["units"][name], _spec(known_simulator(record), name)
    finding = f'"{name}" came in {unit or "no unit"}, but earlier in {before or "none"}.'
    if before and converted(1.0, unit, before) is None:
        return f"{finding} Print it in one unit, or give a regex under [outputs] that reads the number alone."
    remedies = [
        line_to_add(name, spec, f"its limits are in {own}", unit=own) for own in (before, unit) if own
    ]
    return str(Unclear(finding, [], remedies))


def question(record: Record, path: Path | None) -> str | None:
    """What the user must settle before the run goes on."""
    if not record.settings.get("held") or not (held := list(_held(record).values())):
        return None
    lines = [held[0]["reason"]]
    if path:
        kept = "That evaluation is" if len(held) == 1 else f"These {len(held)} evaluations are"
        lines += [f"{kept} kept, and will not be paid for again: add the line, and run again."]
    lines += ["In Python, give it as ps.Command(..., outputs={NAME: {...}})."]
    lines += [f"Its files are in {held[0]['folder']}"] * bool(held[0]["folder"])
    return printable("\n".join(lines))


def convert(record: Record, definition: Definition) -> bool:
    """Bring the stored values to the units that are stated now. Returns whether any changed."""
    if not definition.simulator or not known_simulator(record):
        return False
    units, corrected = dict(record.settings.get("units", {})), {}
    columns = _columns(record) if (names := _by_part(record, definition).values()) else {}
    for name in names:
        before, unit = units.get(name, ""), _spec(definition.simulator, name).unit
        if unit is not None and before not in ("", unit) and converted(1.0, before, unit) is not None:
            corrected[name] = [
                None if cell is None else converted(cell, before, unit) for cell in columns[name]
            ]
    for name in units:
        unit = _spec(definition.simulator, name).unit
        units[name] = units[name] if unit is None else unit
    if units:
        record.set(units=units)
    _correct(record, np.arange(len(record.results)), corrected)
    return bool(corrected)


def _correct(record: Record, rows: Ints, columns: Mapping[str, list[Any]]) -> None:
    used, slices = {}, record.definition.layout.slices
    for name, cells in columns.items():
        if name in slices:
            shape = slices[name].stop - slices[name].start
            used[name] = [np.broadcast_to(np.nan if cell is None else cell, shape).tolist() for cell in cells]
        else:
            by_row = dict(zip(rows.tolist(), cells, strict=True))
            record.extras.add(0, {name: list(map(by_row.get, range(len(record.results))))})
    if used:
        record.set(corrected={"rows": rows.tolist(), "outputs": used})


def note_simulator(record: Record, problem: Problem) -> None:
    """For a study that meets its simulator for the first time, or for the first time in this release."""
    if not known_simulator(record):
        record.set(simulator=problem.definition.simulator or None)
    if not problem.definition.simulator and (modules := function_parts(problem.function)):
        record.set(modules=record.settings.get("modules", {}) | modules)
    if isinstance(problem.function, Command) and "strict_from" not in record.settings:
        record.set(strict_from=len(record.results))


def follow(record: Record, problem: Problem) -> bool:
    """Take up changed lines under [outputs], and read what is held. Returns whether stored results changed."""
    before, now, command = known_simulator(record), problem.definition.simulator, problem.function
    if not isinstance(command, Command):
        if before | now != before:
            record.set(simulator=before | now)
        return False
    has_changed = convert(record, problem.definition)
    prefix = READING[: READING.index("{")]
    kept = {part: value for part, value in before.items() if not part.startswith(prefix)}
    if kept | now != before:
        record.set(simulator=kept | now)
    if any(part.startswith(prefix) for part in changed_parts(before, now)):
        has_changed |= _read_failures_again(record, command)
    for id, about in _held(record).items():
        has_changed |= _settle(record, command, int(id), about)
    if record.settings.get("held"):
        record.set(held=_held(record))
    return has_changed


def _read_failures_again(record: Record, command: Command) -> bool:
    """An output that was never found may be found now, in the folders that were kept."""
    mended = False
    for id, failure in list(record.failures.items()):
        if not failure.reason.startswith(_MISREAD) or not failure.folder or not Path(failure.folder).is_dir():
            continue
        outcome = command.outcome(Path(failure.folder), record.definition.outputs)
        _compare_units(record, outcome)
        if not outcome.failures:
            record.judge(record.X.view, np.array([id]), outcome)
        if not outcome.failures:
            values = record.definition.layout.row(outcome.Y[0])
            _correct(record, record.result_row.view[[id]], {name: [value] for name, value in values.items()})
            record.add_failures({id: None})
            mended = True
    return mended


def _settle(record: Record, command: Command, id: int, about: dict[str, Any]) -> bool:
    folder, outputs = Path(about["folder"]), record.definition.outputs
    if about["folder"] and folder.is_dir():
        outcome = command.outcome(folder, outputs)
        for row, failure in outcome.failures.items():
            outcome.failures[row] = failure._replace(log=log_tail(folder), folder=str(folder))
        outcome.folder = str(folder)
    elif "values" in about:
        outcome = _in_stated_units(about["values"], about["units"], command, outputs)
    else:
        record.set(held={other: held for other, held in _held(record).items() if other != str(id)})
        return False
    if hold(record, np.array([id]), outcome, *about["when"]):
        return False
    has_widened = not outcome.failures and _widen(record, outcome, command)
    record.judge(record.X.view, np.array([id]), outcome)
    record.add_outcome(np.array([id]), outcome, *about["when"])
    if outcome.folder and not outcome.failures and not command.keep:
        record.set(spent_folders=[*record.settings.get("spent_folders", ()), outcome.folder])
    return has_widened


def remove_spent_folders(record: Record) -> None:
    """Call it once the results that were read from them are stored."""
    for folder in record.settings.get("spent_folders") or ():
        if (Path(folder) / "parsimo.stdout").is_file():
            shutil.rmtree(folder, ignore_errors=True)


def _in_stated_units(
    values: dict[str, Any], units: dict[str, str], command: Command, outputs: list[str]
) -> Outcome:
    values, units = dict(values), dict(units)
    for name, spec in command.outputs.items():
        if spec.unit is not None and name in units:
            value = converted(np.array(values[name]), units[name], spec.unit)
            if value is not None:
                values[name], units[name] = value, spec.unit
    outcome = read_outputs(values, 1, outputs, by_name=True)
    outcome.units = units
    return outcome


def _widen(record: Record, outcome: Outcome, command: Command) -> bool:
    """With take = "all", an earlier run that printed one value every time had an array of that value."""
    sizes = record.definition.layout.sizes
    taken = {name for name, spec in command.outputs.items() if spec.take == "all"}
    grown = {name: size for name, size in outcome.sizes.items() if name in taken and name not in sizes}
    if not grown or len(record.results) == len(record.failures):
        return False
    definition = record.definition.sized(sizes | grown)
    if not definition.misfit:
        columns = {name: cells for name, cells in _columns(record).items() if name in grown}
        record.restate(definition, keep_unused=False)
        _correct(record, np.arange(len(record.results)), columns)
    return not definition.misfit
