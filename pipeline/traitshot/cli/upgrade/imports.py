"""Updating a user's imports from traitshot, whose names have moved between modules."""

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

from traitshot.core.resources import BUNDLED, PACKAGE, PROJECT


def write_ported(source: str, target: Path) -> list[str]:
    """Write `source` with each imported name taken from where it now stands. Returns the names that are gone."""
    lines, lost = source.removeprefix("\ufeff").split("\n"), []
    try:
        nodes = [node for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.ImportFrom)]
    except (SyntaxError, ValueError):
        nodes = []
    for node in sorted(nodes, key=lambda node: -node.lineno):
        if not (old := node.module or "").startswith(("traitshot.", "stages.")):
            continue
        homes = [(_home_of(alias.name, old), alias) for alias in node.names]
        if old.startswith("traitshot.") or old in _modules():  # any other stage is the user's own
            lost += [f"{old}.{alias.name}" for home, alias in homes if home is None]
        if any(home not in (None, old) for home, _ in homes) and node.end_lineno:
            indent = lines[node.lineno - 1][: node.col_offset]
            names: dict[str, list[str]] = {}
            for home, alias in homes:
                names.setdefault(home or old, []).append(ast.unparse(alias))
            imports = [f"{indent}from {home} import {', '.join(own)}" for home, own in names.items()]
            lines[node.lineno - 1 : node.end_lineno] = imports
    target.write_text("\n".join(lines), encoding="utf-8")
    return lost


def _home_of(name: str, old: str) -> str | None:
    """Of the modules that define `name`, the one most like the old one."""
    if old.startswith("stages."):
        return old if name in _modules().get(old, ()) else None
    homes = [module for module, names in _modules().items() if name in names and module.startswith("traitshot")]
    return max(homes, key=lambda module: SequenceMatcher(None, module, old).ratio(), default=None)


@cache
def _modules() -> dict[str, set[str]]:
    """What each of this release's modules defines. A package defines its modules."""
    found: dict[str, set[str]] = {}
    for root in (PACKAGE, PROJECT / "stages"):
        for file in sorted(root.rglob("*.py")):
            parts = [part for part in file.relative_to(root.parent).with_suffix("").parts if part != "__init__"]
            if BUNDLED.name not in parts:
                found.setdefault(".".join(parts[:-1]), set()).add(parts[-1])
                found.setdefault(".".join(parts), set()).update(_defined_in(file))
    return found


def _defined_in(file: Path) -> Iterator[str]:
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = [own for own in ast.walk(node) if isinstance(own, ast.Name)]
            yield from (own.id for own in names if isinstance(own.ctx, ast.Store))
