"""Everyday commands on photos that the store has not seen: python -m benchmarks.commands DATA"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import typer

from benchmarks.servers import new_copies
from benchmarks.speed.timing import empty_store, run, some_photos, timed
from traitshot import FewShotClassifier

PHOTOS, EXPLAINED = 128, 24


def timings(data: Path, scratch: Path) -> Iterator[tuple[str, str]]:
    run("traitshot", "fit", data, "--shots", 16, "-o", model := scratch / "model")
    new, loaded = new_copies(some_photos(data, PHOTOS), scratch / "new", PHOTOS), FewShotClassifier.load(model)
    loaded.predict(new[:16])
    yield "`predict` in a program", f"{1000 * timed(lambda: loaded.predict(new))[0] / PHOTOS:.0f} ms a photo"
    script = run(sys.executable, "-m", "benchmarks.plain.zero_shot", new[0], "paper", "glass").seconds
    one = run("traitshot", "predict", model, new[0]).seconds
    yield "the command `predict`, one photo", f"{one:.1f} s, {script / one:.1f} times as fast as a zero-shot script"
    with empty_store():
        first = run("traitshot", "predict", model, new[0]).seconds
    yield "the same, the first time on a machine", f"{first:.1f} s, {script / first:.1f} times as fast"
    some = new[:: PHOTOS // EXPLAINED][:EXPLAINED]
    for kind, options in {"as text": [], "with pictures": ["-o", scratch / "why"]}.items():
        seconds = run("traitshot", "explain", model, *some, *options).seconds
        yield f"the command `explain`, {EXPLAINED} photos {kind}", f"{seconds / EXPLAINED:.2f} s a photo"


def main(data: Path) -> None:
    print("| work | result |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for work, result in timings(data.resolve(), Path(scratch)):
            print(f"| {work} | {result} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
