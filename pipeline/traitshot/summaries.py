"""What `fit` and `evaluate` tell a person."""

from pathlib import Path
from typing import Any

from traitshot.model import Model
from traitshot.model_folder import SKIPPED

WORST_SHOWN = 20


def fit_summary(model: Model, folder: Path, skipped: int) -> str:
    manifest, estimate = model.manifest, model.manifest.calibration.estimate
    photos = sum(len(entry.photos) for entry in manifest.classes)
    lines = [f"Saved {folder}: {manifest.method}, {len(manifest.classes)} classes, {photos} photos."]
    if estimate:
        lines.append(
            f"Estimated accuracy: {estimate.accuracy:.1f}% ± {estimate.ci95:.1f} "
            f"(mean over {estimate.classes} classes, on {estimate.photos} photos held out by cross-validation)."
        )
    else:
        lines.append("Too few photos to estimate accuracy or to calibrate confidence.")
    if skipped:
        lines.append(f"Skipped {skipped} images. The reasons are in {folder / SKIPPED}.")
    return "\n".join(lines)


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
