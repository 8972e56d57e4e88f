"""Finding near-copies from pixels alone: `signatures`, then `candidates`, then `alignment`, which decides."""
