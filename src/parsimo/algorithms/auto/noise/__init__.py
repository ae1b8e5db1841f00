"""The search under noise."""

from .strategy import NoisySearch

__all__ = ["NoisySearch"]
