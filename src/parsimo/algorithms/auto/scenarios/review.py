"""What a check of one design teaches: which scenarios bind, and which of them the transfer cannot follow."""

import numpy as np

from parsimo.core.algorithm import ScenarioRuns
from parsimo.core.arrays import Floats, Ints

from .sheet import in_order
from .view import View


class Review:
    """The pieces in every scenario as a view foretells them, for one design and for those nearest to it."""

    def __init__(self, view: View, scenarios: ScenarioRuns, design: int) -> None:
        self._formulas, self._n_obj, self._count = scenarios.formulas(), view.n_obj, scenarios.count
        self.owners, self.scenario = self._formulas.owners, self._formulas.scenario
        self.x, done = scenarios.places(np.array([design]))[0], view.done
        near = np.argsort(((done.X - self.x) ** 2).sum(axis=1), kind="stable")[: view.n_var + 4]
        X, Y = done.X[near], view.outputs(done.id[near])
        tables = view.spread_out(X, Y, np.arange(scenarios.count))
        self.table, self._near = tables[0], np.nan_to_num(self._formulas.pieces(X, tables))
        self.pieces = self._near[0]
        #: For each column of [F, G], how much it varies among those designs.
        self.reach: Floats = np.ptp(View.highest(self._near, self.owners), axis=0) + 1e-300

    def pieces_of(self, table: Floats) -> Floats:
        return np.asarray(np.nan_to_num(self._formulas.pieces(self.x, table[None]))[0])

    def worst(self, pieces: Floats) -> Floats:
        return np.asarray(View.highest(pieces[None], self.owners)[0])

    def urgency(self, pieces: Floats) -> Floats:
        """For each scenario, how near it comes to setting an objective or breaking a limit. 0 is just so."""
        bar = self.worst(pieces) * (np.arange(len(self.reach)) < self._n_obj)
        return self.by_scenario((pieces - bar[self.owners]) / self.reach[self.owners])

    def by_scenario(self, values: Floats) -> Floats:
        highest = np.full(self._count + 1, -np.inf)
        np.maximum.at(highest, self.scenario, values)
        return highest[:-1]

    def matters(self, slack: float = 0.0) -> np.typing.NDArray[np.bool_]:
        """The pieces that are the highest of their column at one of these designs, where that column counts."""
        highest = View.highest(self._near, self.owners)
        counts = (np.arange(len(self.reach)) < self._n_obj) | (highest[0] + 2 * self.reach > 0)
        is_top = self._near >= (highest - slack * self.reach)[:, self.owners]
        # A column that is alike in all scenarios needs none of them in particular.
        varies = (self._near < highest[:, self.owners]).any(axis=0)
        counts &= np.bincount(self.owners, varies & (self.scenario >= 0)) > 0
        return np.asarray(is_top & counts[self.owners])

    def binding(self, slack: float = 0.0) -> Ints:
        """Few scenarios that hold a piece that matters for each design and column, from the most urgent."""
        rows, pieces = np.nonzero(self.matters(slack) & (self.scenario >= 0))
        if slack:
            found = np.unique(self.scenario[pieces])
        else:  # scenarios often tie, and then one will do
            needs, scenario, found = rows * len(self.reach) + self.owners[pieces], self.scenario[pieces], []
            while len(needs):
                found.append(np.bincount(scenario).argmax())
                left = ~np.isin(needs, needs[scenario == found[-1]])
                needs, scenario = needs[left], scenario[left]
        found = np.array(found, np.intp)
        return in_order(found[np.argsort(-self.urgency(self.pieces)[found], kind="stable")])
