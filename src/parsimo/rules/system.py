"""The written rules as rows, lower <= difference <= upper, and how each answers to each variable."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from parsimo.core.arrays import Bools, Floats
from parsimo.core.definition import Definition
from parsimo.core.formulas import size_of
from parsimo.core.intervals import may_hold, overrun_as_written
from parsimo.core.layout import Layout

from .coordinates import Coordinates
from .linear import linear_form

#: A rule that is not linear is probed along each of its variables, unless that takes more numbers than this.
_MOST_PROBED = 2**22


class System:
    """The linear rows come first. An entry is a row with one of its variables."""

    def __init__(self, definition: Definition, names: Iterable[str] | None = None) -> None:
        used = dict.fromkeys(name for rule in definition.rules for name in rule.names)
        self.coordinates = coordinates = Coordinates(definition.space, used if names is None else names, used)
        layout = coordinates.layout
        forms = [(rule, linear_form(rule.difference, layout)) for rule in definition.rules]
        forms.sort(key=lambda pair: pair[1] is None)
        self.rules = [rule for rule, _ in forms]
        sizes = dict.fromkeys(layout.names, 1) | layout.sizes
        widths = [size_of(rule.difference, sizes) or 1 for rule in self.rules]
        self.upper = np.repeat([rule.tolerance for rule in self.rules], widths)
        self.lower = np.where(
            np.repeat([rule.relation == "==" for rule in self.rules], widths), -self.upper, -np.inf
        )
        self.is_strict = np.repeat([rule.relation in ("<", ">") for rule in self.rules], widths)

        linear = [form for _, form in forms if form is not None]
        stacked: Any = sparse.vstack([sparse.csr_array((0, layout.width + 1)), *linear], format="csr")
        stacked.eliminate_zeros()
        self.coefficients, self.constants = stacked[:, :-1], stacked[:, [-1]].toarray()[:, 0]
        self.n_linear, self._first_other = len(self.constants), len(linear)
        self._linear_entries = entries = self.coefficients.tocoo()
        rows, variables, first = [entries.row], [entries.col], self.n_linear
        #: The numbers that it takes to probe one design.
        self.work = entries.nnz + len(definition.space)
        self._probed = []
        for rule, width in list(zip(self.rules, widths, strict=True))[len(linear) :]:
            places = coordinates.places(rule.names)
            if (work := len(places) * (len(places) + width)) <= _MOST_PROBED:
                self._probed.append(
                    (rule, places, Layout(rule.names, layout.sizes), slice(first, first + width))
                )
                rows.append(np.tile(np.arange(first, first + width), len(places)))
                variables.append(np.repeat(places, width))
                self.work += work
            first += width
        self.row, self.variable = np.concatenate(rows), np.concatenate(variables)
        self._row_sums, self._variable_sums = _sums(self.row, first), _sums(self.variable, layout.width)

    def differences(self, V: Floats) -> Floats:
        values = self.coordinates.by_name(V)
        others = [rule.difference(values) for rule in self.rules[self._first_other :]]
        return np.hstack([(self.coefficients @ V.T).T + self.constants, *others])

    def breaks(self, differences: Floats) -> Bools:
        """By the last bit, unlike `holds`."""
        is_within = (self.lower <= differences) & (differences <= self.upper)
        return np.asarray(~is_within | (self.is_strict & (differences == 0)))

    def holds(self, V: Floats) -> Bools:
        """For each design and row."""
        values = self.coordinates.by_name(V)
        return np.hstack([overrun_as_written(rule, values) <= 0 for rule in self.rules])

    def may_hold(self, low: Floats, high: Floats) -> Bools:
        """False for the boxes in which no design is allowed."""
        lows, highs = self.coordinates.by_name(low), self.coordinates.by_name(high)
        boxes = {name: (lows[name], highs[name]) for name in lows}
        verdicts = [may_hold(rule, boxes).all(axis=1) for rule in self.rules]
        return np.logical_and.reduce([np.ones(len(low), bool), *verdicts])  # type: ignore[no-any-return]

    def changes(self, V: Floats, differences: Floats, targets: Floats) -> Floats:
        """For each entry, how its row changes when its variable alone goes to its target."""
        changes = [self._linear_entries.data * (targets - V)[:, self._linear_entries.col]]
        for rule, places, layout, rows in self._probed:
            probes = np.where(np.eye(len(places), dtype=bool), targets[:, None, places], V[:, None, places])
            flat = probes.reshape(-1, len(places))
            found = rule.difference({name: flat[:, place].copy() for name, place in layout.slices.items()})
            change = found.reshape(len(V), len(places), -1) - differences[:, None, rows]
            changes.append(change.reshape(len(V), -1))
        return np.hstack(changes)

    def by_row(self, entries: Floats) -> Floats:
        return np.asarray((self._row_sums @ entries.T).T)

    def by_variable(self, entries: Floats) -> Floats:
        return np.asarray((self._variable_sums @ entries.T).T)


def _sums(groups: Any, count: int) -> Any:
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups)))
