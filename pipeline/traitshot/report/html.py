"""What the pages share. Each is one HTML file that holds its own pictures and opens offline."""

import base64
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
