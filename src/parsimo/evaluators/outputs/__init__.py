"""Reads a program's outputs from what it printed, or says why it cannot tell which number is meant."""
