"""What a command does before its imports."""

import atexit
import gc
import sys


def calm_garbage_collector() -> None:
    """Importing torch makes a million objects that all stay alive. Searching them takes a quarter of a short run."""
    gc.set_threshold(100_000)
    atexit.register(_skip_the_last_search)


def _skip_the_last_search() -> None:
    if "torch._dynamo" not in sys.modules:  # it loads extensions that would then print their objects as leaks
        gc.freeze()
