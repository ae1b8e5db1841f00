"""A result in words."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .designs import Designs
from .failures import failure_groups

if TYPE_CHECKING:
    from .result import Result

ENDINGS = {
    None: "not finished",
    "budget": "the budget is spent",
    "time": "stopped at the time limit",
    "target": "the target is reached",
    "stall": "stopped after a stall",
    "exhausted": "no other design is left to try",
    "stuck": "no new design that the rules allow was found, though some may exist",
    "interrupted": "interrupted",
    "failing": "stopped because evaluations keep failing",
}
_MOST_ROWS = 40
_MOST_ELEMENTS = 100


def summary(result: "Result") -> str:
    return "\n\n".join(
        part for part in (_progress(result), _answer(result), _failures(result.history)) if part
    )


def _progress(result: "Result") -> str:
    history = result.history
    counts = [f"{history.feasible.sum():,} feasible", f"{history.failed.sum():,} failed"]
    counts += [f"{result.n_pending:,} pending"] * (result.n_pending > 0)
    counts += [f"{len(result.imported):,} more from the warm start"] * (len(result.imported) > 0)
    about = ", ".join(
        filter(
            None, [result.definition.name, result.algorithm, f"seed {result.seed}", str(result.path or "")]
        )
    )
    spent = f"{len(history):,} of {result.budget:,} evaluations"
    return f"{spent} ({', '.join(counts)}): {ENDINGS[result.stop_reason]}.\n{about}"


def _answer(result: "Result") -> str:
    if not len(result.answer):
        return "No evaluation has succeeded." if len(result.history) else ""
    definition, answer = result.definition, result.answer
    parts = []
    if not result.feasible:
        title = "No design meets every limit. The closest"
    elif len(definition.objectives) == 1:
        title = "Best design"
    else:
        title = "The design at its knee"
        F = result.front.F
        ranges = [
            (o.text, low, high)
            for o, low, high in zip(definition.objectives, F.min(0), F.max(0), strict=True)
        ]
        parts.append(f"The front has {len(F):,} designs:\n{table([('objective', 'from', 'to'), *ranges])}")
    goals = [
        (objective.text, value, "maximized" if objective.maximize else "minimized")
        for objective, value in zip(definition.objectives, answer.F[0], strict=True)
    ]
    parts += [
        f"{title} (trial {answer.id[0]}):\n{table(goals)}",
        table(definition.space.design(answer.X[0]).items()),
    ]
    if margins := result.margins():
        parts.append(margin_table(margins))
    return "\n\n".join(parts)


def margin_table(margins: Sequence[Any]) -> str:
    if len(margins) >= _MOST_ROWS:
        margins = sorted(margins, key=lambda margin: margin.margin)
    rows = [
        (
            *margin,
            "met" if margin.margin >= 0 else "BROKEN" if margin.margin < 0 else "no value",
            margin.where and f"worst: {margin.where}",
        )
        for margin in margins
    ]
    return table([("limit", "value", "margin", "", ""), *rows])


def _failures(history: Designs) -> str:
    rows = [
        (len(trials), first.reason.partition("\n")[0][:100] + " (and the like)" * varies)
        for first, trials, varies in failure_groups(history.failures)[:5]
    ]
    return f"Failures:\n{table(rows)}" if rows else ""


def table(rows: Iterable[Sequence[Any]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    shown = cells[:_MOST_ROWS]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in shown]
    return "\n".join(lines + [f"  ... and {len(cells) - len(shown):,} more"] * (len(cells) > len(shown)))


def _cell(value: Any) -> str:
    if isinstance(value, np.ndarray):
        rest = f" ... and {len(value) - _MOST_ELEMENTS:,} more" * (len(value) > _MOST_ELEMENTS)
        return " ".join(map(_cell, value[:_MOST_ELEMENTS].tolist())) + rest
    return f"{value:.7g}" if isinstance(value, float) else printable(str(value))


def printable(text: str) -> str:
    """A simulator's text must not steer the terminal."""
    return "".join(
        char if char.isprintable() or char in "\n\t" else "?" for char in text.replace("\r\n", "\n")
    )
