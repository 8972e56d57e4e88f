"""What `fit` tells a person."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from traitshot.core.errors import TraitshotError, some
from traitshot.core.text import printable
from traitshot.data.index import Index
from traitshot.model.folder import SKIPPED
from traitshot.model.model import Manifest, Model

NO_BETTER = (
    "This model may be no better than guessing: the interval of its estimate holds chance. Check the labels, "
    "and add photos of other scenes or subjects. If the classes differ in a small detail, mark it or crop to it."
)


def fit_summary(model: Model, folder: Path, index: Index, former: Manifest | None = None) -> str:
    """`former` is the manifest of the model that this one replaced."""
    manifest = model.manifest
    photos = len(manifest.photos)
    pool = f" and {manifest.unlabelled} unlabelled ones" if manifest.unlabelled else ""
    lines = [NO_BETTER] if (estimate := manifest.calibration.estimate) and not estimate.beats_chance else []
    lines += [f"Saved {folder}: {manifest.method}, {len(manifest.classes)} classes, {photos} photos{pool}."]
    lines += [] if model.knows_only_good else _estimate(manifest)
    lines += [*_details(model), *_several_labels(model), *_operating_points(model), *_words(manifest)]
    if former and (lost := list(_lost(former, manifest))):
        lines.append(f"It lacks what the model that it replaced had: {'; '.join(lost)}. To keep them, give them again.")
    if len(index.skipped):
        lines.append(f"Skipped {len(index.skipped)} images. The reasons are in {folder / SKIPPED}.")
    if (unused := (index.unlabelled["split"] != "test").sum()) and not manifest.unlabelled:
        lines.append(f"{unused} photos have no label. To learn from them too, give their folder as --unlabelled.")
    return printable("\n".join(lines))


def former_manifest(folder: Path) -> Manifest | None:
    with suppress(TraitshotError, OSError):
        return Model.load(folder).manifest
    return None


def _estimate(manifest: Manifest) -> Iterator[str]:
    if (estimate := manifest.calibration.estimate) is None:
        yield "Too few unrelated photos to estimate accuracy. Confidence follows what is usual for so few."
        return
    groups = f" in {estimate.groups} groups" if estimate.groups not in (None, estimate.photos) else ""
    basis = f"mean over {estimate.classes} classes, on {estimate.photos} photos{groups} held out by cross-validation"
    if estimate.pile:
        basis = f"the mean confidence on {estimate.pile} photos of the pile that these labels were suggested from"
    margin = f" ± {estimate.ci95:.1f}"
    if estimate.accuracy + estimate.ci95 > 100:
        margin = f", and probably at least {estimate.accuracy - estimate.ci95:.0f}%"
    yield f"Estimated {'AUROC' if estimate.multi_label else 'accuracy'}: {estimate.accuracy:.1f}%{margin} ({basis})."
    if estimate.pile:
        yield estimate.advice


def _details(model: Model) -> Iterator[str]:
    if model.knows_only_good:
        yield f"All the photos were {model.labels[0]!r}, so it answers {model.labels[1]!r} for one with anything new."
    elif model.locates:
        yield model.manifest.patches_note or "It learned a small detail from the labels. Marks would teach it more."
    if model.locates:
        yield "`traitshot locate` shows where in a photo it finds something."


def _several_labels(model: Model) -> Iterator[str]:
    calibration = model.manifest.calibration
    if (estimate := calibration.estimate) and estimate.beats_chance and estimate.guessed:
        guessed = some(model.labels[number] for number in estimate.guessed)
        yield f"The held-out photos do not show that it finds {guessed} better than by guessing. Add photos."
    for number in calibration.exclusive:
        yield f"No photo had {model.labels[number]!r} beside another label, so no answer will."


def _operating_points(model: Model) -> Iterator[str]:
    for point in model.manifest.calibration.operating_points:
        label = model.labels[point.number]
        threshold = min(point.threshold, 0.5)
        rest = "" if model.multi_label else ", and wherever it is the most probable"
        yield (
            f"To miss at most {100 * point.miss_at_most:g}% of {label!r}, "
            f"it is the answer from a probability of {threshold:.3g}{rest}."
        )
        if point.false_alarms is not None and point.ci95 is not None:
            most = min(100, point.false_alarms + point.ci95)
            alarms = f"false alarms on {point.false_alarms:.1f}% of the other photos"
            yield f"That costs {alarms}, and probably on at most {most:.0f}%."


def _lost(former: Manifest, new: Manifest) -> Iterator[str]:
    had, has = ({photo for photo, _ in own.photos} for own in (former, new))
    if had - has:
        yield f"{len(had - has)} labelled photos"
    described = {entry.name for entry in new.classes if entry.traits}
    if bare := [entry.name for entry in former.classes if entry.traits and entry.name not in described]:
        yield f"the traits of {some(bare, 3)}"
    if former.patches_note and not new.patches_note:
        yield "marks"
    if former.unlabelled and not new.unlabelled:
        yield f"a pool of {former.unlabelled} unlabelled photos"
    if former.calibration.operating_points and not new.calibration.operating_points:
        yield "an operating point"


def _words(manifest: Manifest) -> Iterator[str]:
    words = manifest.words
    if words.weight is not None:
        traits = f", and the traits alone {words.traits_weight:.0%}" if words.traits_weight is not None else ""
        yield f"The words have {words.weight:.0%} of the weight in its decisions{traits}."
    if words.contradicted:
        yield f"The photos contradict the words for {some(words.contradicted)}. See `traitshot inspect traits`."
    elif words.weight is not None and not any(entry.traits for entry in manifest.classes):
        yield "It reads only the class names. `traitshot describe` starts a table of traits for --descriptions."
