"""The default search. It needs no settings, and takes any number of objectives."""

from dataclasses import dataclass

from .portfolio import Portfolio


@dataclass(frozen=True)
class Auto(Portfolio):
    """A portfolio of strategies, each with a share of the budget that follows its gains."""
