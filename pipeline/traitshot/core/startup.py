"""What a command does before its imports."""

import atexit
import gc


def calm_garbage_collector() -> None:
    """Importing torch makes a million objects that all stay alive. Searching them takes a quarter of a short run."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
