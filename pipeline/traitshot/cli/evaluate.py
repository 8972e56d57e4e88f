"""`traitshot evaluate`."""

import json
from typing import Annotated, Any

from typer import Option

from traitshot.cli.options import (
    Data,
    Device,
    Executor,
    ModelFolder,
    runtime_from,
)

EXAMPLE = "traitshot evaluate model other_photos/ --json"
WORST_SHOWN = 20


def evaluate(
    model: ModelFolder,
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    device: Device = "auto",
    executor: Executor = "local",
) -> None:
    """Measure a model on labelled photos: the test split if there is one, and never photos that it saw."""
    from traitshot.data.index import index_data
    from traitshot.data.reader import DataReader
    from traitshot.evaluation.saved_model import evaluate_model
    from traitshot.model.model import Model

    images = index_data(data, for_fitting=False).images
    metrics = evaluate_model(Model.load(model), images, DataReader(data), runtime_from(device, executor)).metrics
    print(json.dumps(metrics, indent=2, ensure_ascii=False) if as_json else evaluation_summary(metrics))


def evaluation_summary(metrics: dict[str, Any]) -> str:
    classes = sorted(metrics["classes"].items(), key=lambda item: item[1]["accuracy"])
    lines = [
        f"Accuracy: {metrics['accuracy']:.1f}% ± {metrics['ci95']:.1f} on {metrics['images']} photos",
        f"Mean over classes: {metrics['balanced_accuracy']:.1f}%",
        f"Calibration error: {metrics['ece']:.1f}%",
        "",
        "accuracy  photos  class",
        *(f"{own['accuracy']:7.1f}%  {own['images']:6}  {label}" for label, own in classes[:WORST_SHOWN]),
    ]
    if len(classes) > WORST_SHOWN:
        lines.append(f"These are the {WORST_SHOWN} worst of {len(classes)} classes. --json lists them all.")
    return "\n".join(lines)
