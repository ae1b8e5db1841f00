"""Surrogates and generative models."""
