"""How a design stands against its limits."""

from typing import NamedTuple

import numpy as np

from parsimo.core.definition import Definition
from parsimo.core.expressions import Constraint
from parsimo.core.formulas import Formula, Name, Operation

from .designs import Designs


class _Standing(NamedTuple):
    limit: str
    value: float
    margin: float


class Margin(_Standing):
    """How one design stands against one limit. `margin` is below 0 where the limit is broken."""

    #: For a limit on an array, its worst element, such as "stress[7]". The value and margin are that one's.
    where = ""


def margins(design: Designs) -> list[Margin]:
    """Those of its first row."""
    definition, found = design.definition, []
    values, excess = definition.by_name(design.X[:1], design.Y[:1]), design.excess[0]
    for limit, columns in zip(definition.limits, definition.limit_columns, strict=True):
        own = excess[columns]
        worst = int(own.argmax())
        with np.errstate(all="ignore"):
            measured = np.broadcast_to(np.nan if definition.misfit else limit.measured(values), (1, len(own)))
        found.append(Margin(limit.text, measured[0, worst].item(), 0.0 - own[worst].item()))
        if len(own) > 1:
            found[-1].where = element_name(limit, worst, definition)
    return found


def element_name(limit: Constraint, index: int, definition: Definition) -> str:
    def arrays(formula: Formula) -> list[str]:
        if isinstance(formula, Operation):
            return [name for argument in formula.arguments for name in arrays(argument)]
        return [formula.name] if isinstance(formula, Name) and formula.name in sizes else []

    sizes = definition.layout.sizes | definition.space.layout.sizes
    names = arrays(limit.left) + arrays(limit.right)
    return f"{names[0]}[{index}]" if names else f"element {index}"
