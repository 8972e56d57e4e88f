"""Learning from unlabelled photos."""
