"""Limits such as `gain >= 80` are worked out together, so that hundreds of them cost no more than one."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from .expressions import Constraint
from .formulas import Constant, Formula, Index, Name, Operation
from .layout import Layout

#: The name under which a formula reads all of Y.
ALL_OUTPUTS = ""


def excess_formulas(limits: list[Constraint], layout: Layout) -> Iterator[Formula]:
    """Formulas whose elements, side by side, are the excess of each element of each limit."""

    def is_threshold(limit: Constraint) -> bool:
        match limit.left, limit.right:
            case Name(name), Constant(float()):
                return name in layout.slices and limit.relation in ("<=", ">=")
        return False

    for are_thresholds, alike in groupby(limits, is_threshold):
        group = list(alike)
        if not are_thresholds or len(group) == 1:
            yield from (limit.excess for limit in group)
            continue
        places = [layout.slices[limit.names[0]] for limit in group]
        counts = [place.stop - place.start for place in places]
        signs = np.repeat([1.0 if limit.relation == "<=" else -1.0 for limit in group], counts)
        bounds = np.repeat([limit.right({}) for limit in group], counts)
        signed = Operation("*", (Index(Name(ALL_OUTPUTS), np.r_[tuple(places)]), Constant(signs)))
        yield Operation("-", (signed, Constant(signs * bounds)))
