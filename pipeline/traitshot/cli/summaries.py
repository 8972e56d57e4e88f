"""What `fit` tells a person."""

from pathlib import Path

from traitshot.model.folder import SKIPPED
from traitshot.model.model import Model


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
