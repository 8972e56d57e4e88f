"""The two phases of training."""
