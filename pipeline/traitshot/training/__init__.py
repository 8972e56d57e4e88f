"""Gradient descent on a support set."""
