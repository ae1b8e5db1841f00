"""Searches for the nearest optimum of one objective."""
