"""The stored form of a study."""
