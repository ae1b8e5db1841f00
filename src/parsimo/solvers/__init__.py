"""Optimizers for models, whose evaluations cost nothing."""
