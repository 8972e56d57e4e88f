"""What all figures share. They are drawn without pyplot, so they need no screen and change no global state."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib

INK, ACCENT, MUTED, WARNING = "#1f2430", "#2563a8", "#a9b4c2", "#c2482f"

STYLE = {
    "text.parse_math": False,  # a class named $x$ stays text
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "traitshot",
    "font.size": 9,
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "figure.constrained_layout.use": True,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def wrapped(text: object, width: int, lines: int = 1) -> str:
    text = str(text)
    if lines == 1:
        return text if len(text) <= width else text[: width - 1] + "…"
    return textwrap.fill(text, width, max_lines=lines, placeholder="…")
