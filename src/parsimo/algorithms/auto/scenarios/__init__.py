"""The search over scenarios."""

from .layer import OverScenarios

__all__ = ["OverScenarios"]
