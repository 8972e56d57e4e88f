"""Episodes of the test classes: predictions, scores and figures."""
