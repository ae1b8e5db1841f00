"""Comparisons of algorithms: problems x algorithms x seeds."""

from .benchmark import bench

__all__ = ["bench"]
