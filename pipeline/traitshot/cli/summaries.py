"""What `fit` tells a person."""

from collections.abc import Iterator
from pathlib import Path

from traitshot.core.errors import some
from traitshot.core.text import printable
from traitshot.data.index import Index
from traitshot.model.folder import SKIPPED
from traitshot.model.model import Manifest, Model


def fit_summary(model: Model, folder: Path, index: Index) -> str:
    manifest = model.manifest
    photos = sum(len(entry.photos) for entry in manifest.classes)
    pool = f" and {manifest.unlabelled} unlabelled ones" if manifest.unlabelled else ""
    lines = [f"Saved {folder}: {manifest.method}, {len(manifest.classes)} classes, {photos} photos{pool}."]
    lines += [_estimate(manifest), *_words(manifest)]
    if len(index.skipped):
        lines.append(f"Skipped {len(index.skipped)} images. The reasons are in {folder / SKIPPED}.")
    if (unused := (index.unlabelled["split"] != "test").sum()) and not manifest.unlabelled:
        lines.append(f"{unused} photos have no label. To learn from them too, give their folder as --unlabelled.")
    return printable("\n".join(lines))


def _estimate(manifest: Manifest) -> str:
    if (estimate := manifest.calibration.estimate) is None:
        return "Too few photos to estimate accuracy. Confidence follows what is usual for so few."
    basis = f"mean over {estimate.classes} classes, on {estimate.photos} photos held out by cross-validation"
    if estimate.pile:
        basis = f"the mean confidence on {estimate.pile} photos of the pile that these labels were suggested from"
    margin = f" ± {estimate.ci95:.1f}"
    if estimate.accuracy + estimate.ci95 > 100:
        margin = f", and probably at least {estimate.accuracy - estimate.ci95:.0f}%"
    return f"Estimated accuracy: {estimate.accuracy:.1f}%{margin} ({basis})."


def _words(manifest: Manifest) -> Iterator[str]:
    words = manifest.words
    if words.weight is not None:
        traits = f", and the traits alone {words.traits_weight:.0%}" if words.traits_weight is not None else ""
        yield f"The words have {words.weight:.0%} of the weight in its decisions{traits}."
    if words.contradicted:
        yield f"The photos contradict the words for {some(words.contradicted)}. See `traitshot inspect traits`."
    elif words.weight is not None and not any(entry.traits for entry in manifest.classes):
        yield "It reads only the class names. `traitshot describe` starts a table of traits for --descriptions."
