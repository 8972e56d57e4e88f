"""Progress and notices. Both go to standard error, which leaves standard output to results."""

import logging
import sys

from tqdm import tqdm

from traitshot.core.text import printable


class _BesideProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(printable(record.getMessage()), file=sys.stderr)


logger = logging.getLogger("traitshot")
logger.addHandler(_BesideProgressBars())
logger.setLevel(logging.INFO)
logger.propagate = False


def progress(title: str, total: int, unit: str) -> tqdm:
    """A bar that appears once the work has taken a second, and redraws rarely when it goes to a log."""
    interval = 0.2 if sys.stderr.isatty() else 10
    quiet = not logger.isEnabledFor(logging.INFO)
    return tqdm(desc=title, total=total, unit=unit, delay=1, mininterval=interval, dynamic_ncols=True, disable=quiet)
