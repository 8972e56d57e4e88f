"""python -m benchmarks.speed CALTECH101 EUROSAT [DATA]... [--only PART]..."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.plain.loop import Plain
from benchmarks.speed import details, ecer, encoders, imagenet_shape, labelling, predict, saved_model, whole_runs
from benchmarks.speed.timing import Inputs, Row, empty_store

PARTS: dict[str, Callable[[Inputs], Iterator[Row]]] = {
    "encoders": encoders.encoders,
    "gpu": encoders.on_a_gpu,
    "pipeline": whole_runs.pipeline,
    "fit": whole_runs.fit_and_evaluate,
    "grid": whole_runs.grid,
    "predict": predict.against_runtimes,
    "labelling": labelling.labelling_round,
    "one-photo": saved_model.one_photo,
    "program": saved_model.in_a_program,
    "many-photos": saved_model.many_photos,
    "details": details.details,
    "ecer": lambda inputs: (Row(*figures) for figures in ecer.ecer()),
    "imagenet": imagenet_shape.imagenet_shape,
}


def main(
    caltech: Path,
    eurosat: Path,
    others: Annotated[list[Path] | None, typer.Argument(help="More data sets to time `predict` on.")] = None,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
) -> None:
    """Print a Markdown table of ratios, a row at a time."""
    if unknown := set(only or []) - PARTS.keys():
        raise typer.BadParameter(f"There is no part {unknown.pop()!r}.")
    for name in encoders.ENCODERS:
        Plain.named(name)  # downloads it
    print("| work | baseline, s | traitshot, s | ratio | |\n|---|---:|---:|---:|---|")
    for part in only or PARTS:
        with tempfile.TemporaryDirectory() as scratch, empty_store():
            for row in PARTS[part](Inputs(caltech.resolve(), eurosat.resolve(), Path(scratch), others or [])):
                baseline, ours = (f"{own:.0f}" if own >= 100 else f"{own:.3g}" for own in (row.baseline, row.ours))
                print(f"| {row.work} | {baseline} | {ours} | {row.baseline / row.ours:.3g}× | {row.note} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
