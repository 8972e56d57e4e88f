"""The published methods and simple rules that the others are compared with."""
