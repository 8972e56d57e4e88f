"""python -m benchmarks.gpu [--device cuda:1] [--only agreement|timings] [--rehearse]"""

import logging
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Annotated, Literal

import torch
import typer

from benchmarks.gpu.agreement import Finding, comparisons
from benchmarks.gpu.inputs import FULL, REHEARSAL, make_inputs
from benchmarks.gpu.timings import timings
from benchmarks.speed.timing import empty_store
from traitshot.core.console import logger
from traitshot.core.errors import exit_on_user_error, first_line
from traitshot.encoders.runtime import Runtime

PARTS = {"agreement": comparisons, "timings": timings}


def main(
    device: str = "cuda",
    only: Literal["agreement", "timings"] | None = None,
    rehearse: Annotated[bool, typer.Option(help="Run every check on the processor, at a toy size.")] = False,
) -> None:
    """Print a Markdown table, a row at a time. The exit status is 1 if any check fails. Being slow is no failure."""
    device, start, failures = "cpu" if rehearse else device, time.monotonic(), 0
    with exit_on_user_error():
        runtime = Runtime.choose(device)
    name = torch.cuda.get_device_name(runtime.device) if runtime.device.type == "cuda" else device
    print(f"{name} in {runtime.dtype}, {torch.get_num_threads()} processor threads, torch {torch.__version__}\n")
    print("| check | result | |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, empty_store():
        inputs = make_inputs(Path(folder), REHEARSAL if rehearse else FULL)
        for part in [only] if only else PARTS:
            for title, check in PARTS[part](inputs, device).items():
                try:
                    finding = check()
                except Exception as error:  # the other checks still have something to tell
                    traceback.print_exc()
                    finding = Finding(first_line(error), passed=False)
                print(f"| {title} | {finding.result} | {'' if finding.passed else 'FAILED'} |", flush=True)
                failures += not finding.passed
    print(f"\n{failures} checks failed, in {time.monotonic() - start:.0f} s.")
    if failures:
        sys.exit(1)


if __name__ == "__main__":
    logger.setLevel(logging.WARNING)
    typer.run(main)
