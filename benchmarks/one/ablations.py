"""`auto` with one part taken out."""

import ast
from unittest.mock import patch

from parsimo.algorithms.auto import portfolio


def name_of(strategy):
    return type(getattr(strategy, "search", strategy)).__name__


def strategies():
    return [name_of(entry.strategy) for entry in portfolio.STRATEGIES if not entry.for_noise]


def without(part):
    """A context in which `auto` lacks a strategy, such as Restart, or has fitting.TURNING=0 or the like."""
    if "=" in part:
        constant, value = part.split("=")
        return patch(f"parsimo.algorithms.auto.{constant}", ast.literal_eval(value))
    if part not in strategies():
        raise SystemExit(f"{part} is no strategy. There are {', '.join(strategies())}.")
    others = [entry for entry in portfolio.STRATEGIES if name_of(entry.strategy) != part]
    return patch.object(portfolio, "STRATEGIES", others)
