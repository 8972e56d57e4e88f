"""Progress and notices. Both go to standard error, which leaves standard output to results."""

import sys

from tqdm import tqdm


def say(message: str) -> None:
    """Print one line without breaking a progress bar."""
    tqdm.write(message, file=sys.stderr)


def progress(title: str, total: int, unit: str) -> tqdm:
    """A bar that appears once the work has taken a second, and redraws rarely when it goes to a log."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=title, total=total, unit=unit, delay=1, mininterval=interval, dynamic_ncols=True)
