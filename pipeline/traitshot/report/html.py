"""What the pages share. Each is one HTML file that holds its own pictures and opens offline."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from traitshot.core.files import replacing
from traitshot.core.outputs import require_output

TEMPLATES = Path(__file__).with_name("templates")
MARK_WITHIN_BYTES = 1024


def render(kind: str, **values: Any) -> str:
    """The page of this `kind`, "report" or "review". Every value is escaped, so users' text stays text."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES), autoescape=True, undefined=StrictUndefined, lstrip_blocks=True
    )
    environment.filters["counted"] = lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}"
    return environment.get_template(f"{kind}.html").render(kind=kind, **values)


def readable_names(labels: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """What a page calls each label: its name, unless another class has that name too."""
    uses = Counter(names)
    return {label: name if uses[name] == 1 else label for label, name in zip(labels, names, strict=True)}


def data_url(image_format: str, content: bytes) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def require_page_output(path: Path, kind: str, force: bool) -> None:
    """Without `force`, a page replaces only an earlier page of its `kind`."""

    def is_own(path: Path) -> bool:
        with path.open("rb") as file:
            return f'<meta name="generator" content="traitshot {kind}">'.encode() in file.read(MARK_WITHIN_BYTES)

    require_output(path, (".html", ".htm"), is_own, force=force)


def write_page(page: str, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))
