"""Fusion: kernel ridge regression over several layers, on what the class texts leave unexplained."""
