"""A survey's result: a few trade-off coordinates, and the best known design for each of their values."""

from typing import NamedTuple

import numpy as np

from parsimo.core.arrays import Floats, Ints


class Sheet(NamedTuple):
    #: The trade-off variables.
    axes: Ints
    #: For each, rising values and the shares of the way along the front that they reach.
    values: list[Floats]
    shares: list[Floats]
    #: For each objective, the coordinates at which each variable alone gave most of it up.
    corners: Floats
    #: Designs that are best in the other variables, in rising order of the variable `link`.
    anchors: Floats
    link: int
    #: It changes whenever the anchors may have.
    version: int

    def place(self, U: Floats) -> Floats:
        """The designs at the coordinates U, in which equal steps go about equally far along the front."""
        positions = np.column_stack(
            [np.interp(*line) for line in zip(U.T, self.shares, self.values, strict=True)]
        )
        if len(self.anchors) == 1:
            X = self.anchors.repeat(len(U), axis=0)
        else:
            stations, t = self.anchors[:, self.link], positions[:, np.argmax(self.axes == self.link)]
            left = (np.searchsorted(stations, t) - 1).clip(0, len(stations) - 2)
            along = (t - stations[left]) / np.diff(stations)[left]
            X = (self.anchors[left] + along[:, None] * np.diff(self.anchors, axis=0)[left]).clip(0, 1)
        X[:, self.axes] = positions
        return X

    def locate(self, X: Floats) -> Floats:
        lines = zip(X[:, self.axes].T, self.values, self.shares, strict=True)
        return np.column_stack([np.interp(*line) for line in lines])
