"""What the page is told. It says which version of each part it has, and gets only the parts that are newer."""

from collections.abc import Iterator
from typing import Any

from traitshot.core.errors import some
from traitshot.data.marks import CORNERS
from traitshot.model.model import Model
from traitshot.teaching.learner import NEEDS_CLASSES, Guesses, Learner
from traitshot.teaching.pile import Pile
from traitshot.teaching.project import Tables

Json = dict[str, Any]


def state(learner: Learner, photos: int, labels: str, guesses: int, answers: int) -> Json:
    pile, tables, latest = learner.pile, learner.project.tables(), learner.guesses
    found, model = learner.finder.answers[answers:], learner.model
    known = pile.photos[:]  # after the answers, so that it has each of their photos
    labels_now = f"{tables.revision} {tables.labels['path'].map(pile.rows.get).count()}"
    is_saved = pile.is_done and learner.fitted == learner.version()
    return {
        "photos": [{"id": photo.id, "path": photo.path} for photo in known[photos:]],
        "labels": None if labels == labels_now else _labels(tables, pile) | {"version": labels_now},
        "guesses": None if guesses == latest.number else _guesses(latest),
        "answers": found,
        "locates": bool(model and model.locates),
        "suggested": learner.suggested,
        "suspects": {pile.photos[pile.rows[path]].id: label for path, label in learner.suspects.items()},
        "scores": _scores(model),
        "activity": " ".join(_activity(learner, is_saved)),
        "estimate": next(iter(learner.problems.values()), None) or _estimate(model, latest),
        "settled": is_saved,
    }


def _labels(tables: Tables, pile: Pile) -> Json:
    rows: dict[str, list[Json]] = {}
    for row in tables.labels.to_dict("records"):
        if row["label"] and (path := row["path"]) in pile.rows:
            sides = zip(CORNERS, 2 * pile.size(path), strict=True) if row["x0"] else ()
            box = [float(row[corner]) / size for corner, size in sides] or None
            own = rows.setdefault(pile.photos[pile.rows[path]].id, [])
            own.append({"label": row["label"], "box": box, "suggested": bool(row["pile"])})
    traits = tables.traits[["label", "text"]].to_numpy().tolist()
    return {"classes": tables.class_labels, "rows": list(rows.items()), "traits": traits}


def _guesses(guesses: Guesses) -> Json:
    """`photos` has each one's guessed labels and the confidence in them, in percent."""
    photos: list[tuple[list[str], int]] = []
    if guesses.probabilities is not None:
        chances, chosen = guesses.probabilities, guesses.calibration.chosen(guesses.probabilities)
        sure = chances.where(chosen, 1 - chances if guesses.calibration.offsets else 1).prod(1)
        photos = [([], percent) for percent in (100 * sure).round().int().tolist()]
        for row, column in chosen.nonzero().tolist():
            photos[row][0].append(guesses.labels[column])
    return {"version": guesses.number, "revision": guesses.version[0], "photos": photos}


def _scores(model: Model | None) -> list[tuple[str, str, float | None, float | None]]:
    entries = model.manifest.classes if model else []
    return [(str(entry.label), trait.text, trait.score, trait.share) for entry in entries for trait in entry.traits]


def _activity(learner: Learner, is_saved: bool) -> Iterator[str]:
    pile, model = learner.pile, learner.model
    if pile.is_done:
        yield "All is saved." if is_saved else "Fitting…"
    else:
        yield f"Encoded {pile.encoded:,} of {pile.total:,} photos…" if pile.encoded else "Loading the encoders…"
    if pile.unreadable:
        yield f"Skipped {pile.unreadable:,} that cannot be read."
    if learner.left_out:
        yield f"The model lacks the labelled {some(learner.left_out, 1)}: see `traitshot check`."
    if model and model.locates:
        yield f"Looked for details in {len(learner.finder.answered_by):,} of {pile.total:,} photos."


def _estimate(model: Model | None, guesses: Guesses) -> str:
    if not (model and (estimate := model.manifest.calibration.estimate)):
        return "Go on labelling: there are too few labels to estimate accuracy." if guesses.labels else NEEDS_CLASSES
    doubt = "" if estimate.beats_chance else "This may be no better than guessing. Is there a detail to mark?"
    low, high = max(0, estimate.accuracy - estimate.ci95), min(100, estimate.accuracy + estimate.ci95)
    advice = estimate.advice if estimate.pile else "Go on labelling while it is too low for you."
    figure = f"Estimated accuracy: {estimate.accuracy:.0f}% ({low:.0f} to {high:.0f})."
    if estimate.multi_label:
        figure = f"Estimated mean AUROC: {estimate.accuracy:.0f} ({low:.0f} to {high:.0f}), where 50 is chance."
    return " ".join(filter(None, [doubt, figure, model.manifest.patches_note, advice]))
