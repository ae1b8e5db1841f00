"""`auto` for several objectives."""

from .search import FrontSearch

__all__ = ["FrontSearch"]
