"""Heads turn features into class scores: fusion and the baselines."""
