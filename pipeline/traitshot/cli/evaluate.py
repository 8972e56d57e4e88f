"""`traitshot evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from traitshot.cli.options import (
    Data,
    Device,
    Executor,
    Force,
    ModelFolder,
    reads_data,
    runtime_from,
    settings_from,
)
from traitshot.core.console import logger

EXAMPLE = "traitshot evaluate model other_photos/ -o report.html"


@reads_data
def evaluate(
    model: ModelFolder,
    data: Data,
    output: Annotated[Path | None, Option("-o", "--output", help="An .html file for a report with the photos.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure and wrong photo as JSON.")] = False,
    force: Force = False,
    device: Device = "auto",
    executor: Executor = "local",
    *,
    reading: dict[str, Any],
) -> None:
    """Measure a model on labelled photos: the test split if there is one, and never photos that it saw."""
    from traitshot.report.html import require_page_output, write_page

    if output:
        require_page_output(output, "report", force)

    from traitshot.data.index import index_data
    from traitshot.data.reader import DataReader
    from traitshot.evaluation.saved_model import evaluate_model
    from traitshot.model.model import Model
    from traitshot.report.summary import evaluation_summary

    loaded, read, runtime = Model.load(model), DataReader(data), runtime_from(device, executor)
    settings = settings_from(reading | {"multi_label": reading["multi_label"] or loaded.multi_label}, None)
    images = index_data(data, settings, for_fitting=False).images
    evaluation = evaluate_model(loaded, images, read, runtime)
    print(json.dumps(evaluation.metrics, indent=2) if as_json else evaluation_summary(evaluation))
    if output:
        from traitshot.model.locating import locate
        from traitshot.report.page import Extras, report_page

        paths = evaluation.predictions["path"].tolist()
        extras = Extras(finds=locate(loaded, paths, read, runtime) if loaded.locates else None)
        write_page(report_page(loaded, evaluation, read, data.resolve().name, extras), output)
        logger.info(f"Wrote {output}.")
