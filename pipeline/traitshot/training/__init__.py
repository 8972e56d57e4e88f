"""Gradient descent: one loop and one checkpoint for every method that trains."""
