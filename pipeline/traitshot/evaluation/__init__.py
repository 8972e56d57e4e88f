"""How good a model is: comparisons of methods, and the benchmark."""
