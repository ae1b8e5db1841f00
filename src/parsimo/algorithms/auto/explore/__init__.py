"""Strategies that look for a better optimum than the one in hand."""
