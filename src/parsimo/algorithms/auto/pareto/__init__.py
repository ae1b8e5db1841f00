"""The strategies for several objectives."""
