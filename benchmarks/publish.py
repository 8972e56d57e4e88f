"""Measure the published figures, and write the pages from them: python -m benchmarks.publish DATA [--only PART]...

DATA is a folder that holds the data sets under the names below. The figures go to docs/figures.json, each part with the
commit that it was measured on. Without DATA, only the pages are written.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

ROOT = Path(__file__).parents[1]
FIGURES = ROOT / "docs/figures.json"
PAGES = [ROOT / "README.md", ROOT / "docs/results.md"]
SETS = "DATA/caltech-101 DATA/eurosat DATA/dtd-72px DATA/trashnet DATA/tomato-leaves DATA/magnetic-tiles"
TAUGHT = "DATA/eurosat DATA/tomato-leaves DATA/trashnet"
PARTS = {
    "unseen": "accuracy DATA/groceries.csv DATA/flowers102 --draws 1 --queries 1000",
    "accuracy": f"accuracy {SETS} DATA/pets-37x10",
    "unlabelled": f"unlabelled {SETS} --most-ways 25 --seeds 4",
    "suggestions": f"suggestions {SETS} --most-ways 12 --seeds 3",
    "details": "details --boards DATA/circuit-boards/boxes.csv --tiles DATA/magnetic-tiles --backgrounds DATA/trashnet",
    "student": f"student accuracy WORK {TAUGHT}",
    "student-speed": f"student speed WORK {TAUGHT}",
    "commands": "commands DATA/trashnet",
    "locate": "speed DATA/caltech-101 DATA/eurosat --only details",
    "servers": "servers DATA/trashnet",
}
BLOCK = re.compile(r"(<!-- figures: (\S+) (\d+)([^\n]*) -->\n).*?(<!-- end -->)", re.DOTALL)
"""A part, the number of its table from 1, and any first cells of the only rows to show."""

Table = list[list[str]]


def tables_in(output: str) -> list[Table]:
    runs = groupby(output.splitlines(), lambda line: line.startswith("|"))
    rows = (
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines] for is_table, lines in runs if is_table
    )
    return [[header, *body] for header, _, *body in rows]


def record(part: str, output: str, commit: str) -> None:
    figures = json.loads(FIGURES.read_bytes()) if FIGURES.exists() else {}
    figures[part] = {"command": f"python -m benchmarks.{PARTS[part]}", "commit": commit, "tables": tables_in(output)}
    text = json.dumps(figures, indent=1, ensure_ascii=False)
    one_line_a_row = re.sub(r'\[\s+(".*?")\s+\]', lambda row: f"[{' '.join(row[1].split())}]", text, flags=re.DOTALL)
    FIGURES.write_text(one_line_a_row + "\n", encoding="utf-8")


def with_figures(page: str, figures: dict[str, Any]) -> str:
    def block(found: re.Match[str]) -> str:
        (header, *body), wanted = figures[found[2]]["tables"][int(found[3]) - 1], found[4].split()
        rows = [header, ["---"] * len(header), *(row for row in body if not wanted or row[0] in wanted)]
        return found[1] + "".join(f"| {' | '.join(row)} |\n" for row in rows) + found[5]

    return BLOCK.sub(block, page)


def main(
    data: Annotated[Path | None, typer.Argument()] = None,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
) -> None:
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    with tempfile.TemporaryDirectory() as scratch:
        for part in (only or PARTS) if data else ():
            assert data
            places = {"DATA": str(data.resolve()), "WORK": scratch}
            module, *words = (places.get(word[:4], word[:4]) + word[4:] for word in shlex.split(PARTS[part]))
            command = [sys.executable, "-m", f"benchmarks.{module}", *words]
            record(part, subprocess.check_output(command, cwd=ROOT, encoding="utf-8"), commit)
    for page in PAGES:
        page.write_text(with_figures(page.read_text("utf-8"), json.loads(FIGURES.read_bytes())), "utf-8")


if __name__ == "__main__":
    typer.run(main)
