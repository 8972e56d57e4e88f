"""Finding near-copies from pixels alone: `signatures`, then `candidates`, then `alignment`, which decides."""

VERSION = 5
"""Raise it when the same signatures would give other matches, since those are stored."""
