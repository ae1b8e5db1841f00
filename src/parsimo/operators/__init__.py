"""Variation and selection on whole arrays in the unit cube."""
