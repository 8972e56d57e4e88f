"""One check of a GPU, which needs no network: its results beside the processor's, and its speed."""
