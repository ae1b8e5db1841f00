"""Adapters for SciPy and Optuna. Each loads on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["optuna", "scipy"])
