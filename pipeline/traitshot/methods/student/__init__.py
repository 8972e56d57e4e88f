"""A small network that answers as another model does."""
