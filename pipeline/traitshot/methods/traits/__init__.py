"""The `traits` method, which decides from a few named traits per class and nothing else."""
