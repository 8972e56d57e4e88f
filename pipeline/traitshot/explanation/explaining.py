"""Taking a decision apart into the terms that made it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from PIL import ImageOps
from torch import Tensor

from traitshot.core.errors import TraitshotError, some
from traitshot.core.features import Features
from traitshot.core.occlusion import falls, hide, windows
from traitshot.data.images import UnreadableImage, load_image, reason_for
from traitshot.data.sources import Sources
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.spreading import spread
from traitshot.explanation.result import Explanation
from traitshot.methods.head import Head
from traitshot.methods.patch_head import PATCH_SCORES
from traitshot.model.locating import COLUMNS, finds_table, scans
from traitshot.model.model import BETWEEN_LABELS, Model
from traitshot.model.prediction import UNKNOWN, names_of, unknown_threshold

CLASSES_SHOWN = 5
TRAITS_MAPPED = 4
DRAWN_SIDE = 640
WINDOWS = windows(every=2)  # each costs a pass through the encoders

Lead = Callable[[Tensor], Tensor]
"""From scores of (..., classes) to the winner's log-odds over the runner-up, or over its own absence."""


def explain_one(
    model: Model, sources: Sources, runtime: Runtime, reject_unknown: bool = False, label: str | None = None
) -> Explanation:
    """`explain` for what a user gave, which must be one readable image."""
    if len(sources.paths) != 1:
        raise TraitshotError(f"explain takes one image, and was given {len(sources.paths)}.")
    (found,) = explain_each(model, sources, runtime, reject_unknown, label)
    if isinstance(found, str):
        raise TraitshotError(f"Cannot read {sources.paths[0]}: {found}.")
    return found


def explain_each(
    model: Model, sources: Sources, runtime: Runtime, reject_unknown: bool, label: str | None, maps: bool = True
) -> Iterator[Explanation | str]:
    """Each image's explanation, or why it cannot be read. The cores take an image each."""
    if label is not None and not model.multi_label:
        raise TraitshotError("Only a multi-label model explains a class that you choose. Leave the label out.")
    if label not in (None, *model.labels):
        raise TraitshotError(f"The model has no class {label!r}. It has {some(model.labels)}.")

    def work(path: str) -> Explanation | str:
        try:
            return explain(model, sources.read(path), runtime, reject_unknown, label, maps)
        except (UnreadableImage, OSError) as error:
            return reason_for(error)

    return spread(work, sources.paths, runtime) if len(sources.paths) > 1 else map(work, sources.paths)


def explain(
    model: Model,
    content: bytes,
    runtime: Runtime,
    reject_unknown: bool = False,
    label: str | None = None,
    maps: bool = True,
) -> Explanation:
    """A multi-label model explains the class `label`, or else the likeliest, against its absence.

    The `maps` are nearly all of the work. Without them no window is hidden, so they come out flat.
    """
    extractor, entries = model.extractor(runtime), model.manifest.classes
    threshold = unknown_threshold(model) if reject_unknown else model.manifest.calibration.unknown_below
    views = extractor.render(content)
    whole = extractor.encode([view[None] for view in views])
    needed = len(views) if model.head.needs_extras(whole)[0] else 1  # a cascade's first head reads the backbone alone
    if maps:
        hidden = extractor.encode([hide(view, WINDOWS) for view in views[:needed]])
    else:
        hidden = {name: own.expand(len(WINDOWS), *own.shape[1:]) for name, own in whole.items()}
    finds = None
    if model.locates:
        (scan,) = scans(model, [""], lambda _: content, runtime)
        whole[PATCH_SCORES], hidden[PATCH_SCORES] = scan.scores[None], scan.scores.expand(len(WINDOWS), -1)
        finds = finds_table(model, [""], [scan])
    (probabilities,), (familiarity,) = model.predict_proba(whole)
    head = model.head.deciding(whole)
    best = model.manifest.calibration.ranked(probabilities[None], min(CLASSES_SHOWN, len(entries)))[0][0].tolist()
    best = best if label is None else list(dict.fromkeys([model.labels.index(label), *best]))
    several, (answer,) = model.multi_label, model.answers(probabilities[None])[0]

    def lead(scores: Tensor) -> Tensor:
        rival = 0 if several else scores[..., best[1]]
        return model.manifest.calibration.inverse_temperature * (scores[..., best[0]] - rival)

    traits, mapped = _traits(model, head.trait_shares(whole), lead, range(len(entries)) if several else best[:2]), []
    if len(traits):
        mapped = list(traits["text"][(traits["label"] == entries[best[0]].label) & (traits["share"] > 0)])[
            :TRAITS_MAPPED
        ]
    elif not several:
        traits = _likely_traits(model, whole, *best[:2])
    images = ({name: value[[row]] for name, value in hidden.items()} for row in range(len(WINDOWS)))
    under_windows = [head.trait_shares(image) for image in images] if mapped else []
    scores, parts = head.scores(hidden), {name: float(lead(own)) for name, own in head.parts(whole).items()}
    if model.manifest.calibration.doubt:  # it lowers the confidence, and never changes the answer
        parts["caution for so few photos"] = float(probabilities[best[:2]].log().diff().neg()) - sum(parts.values())
    if several:
        parts["calibration"] = float(probabilities[best[0]].double().logit(1e-7)) - sum(parts.values())
    width, height = load_image(content, len(views[0])).size
    return Explanation(
        pixels=views[0].numpy(),
        aspect=height / width if extractor.preprocessing.resize_mode == "squash" else 1,
        classes=pd.DataFrame(
            [(entries[number].label, entries[number].name, float(probabilities[number])) for number in best],
            columns=["label", "name", "confidence"],
        ),
        familiarity=float(familiarity),
        unknown_below=threshold,
        rejects_unknown=reject_unknown,
        parts=parts,
        traits=traits,
        neighbours=_support_photos(model, head, whole, lead, best[0]),
        decision_map=falls(lead(scores) if several else scores[:, best[0]] - scores.mean(1), WINDOWS),
        trait_maps={t: falls(torch.stack([own[t][best[0]] for own in under_windows]), WINDOWS) for t in mapped},
        token_maps=_token_maps(head, whole),
        several=(answer, names_of(model, [answer])[0]) if several else None,
        finds=None if finds is None else finds[COLUMNS[1:]],
        drawn=None if finds is None else _drawn(model, content, finds),
    )


def _drawn(model: Model, content: bytes, finds: pd.DataFrame) -> np.ndarray:
    from traitshot.report.finds import with_finds

    image = ImageOps.contain(model.preprocessing.load(content, DRAWN_SIDE), (DRAWN_SIDE, DRAWN_SIDE))
    return np.asarray(with_finds(model, image, finds, unit=3.5))


def _traits(model: Model, shares: dict[str, Tensor], lead: Lead, rivals: Sequence[int]) -> pd.DataFrame:
    """The traits that move the lead, each under the one of the `rivals` whose score it moves most."""
    rows = [
        (model.manifest.classes[max(rivals, key=lambda number: abs(own[number]))].label, text, float(lead(own)))
        for text, own in shares.items()
        if lead(own)
    ]
    table = pd.DataFrame(rows, columns=["label", "text", "share"])
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _likely_traits(model: Model, image: Features, winner: int, runner_up: int) -> pd.DataFrame:
    """The winner's traits that the photo has more of than the runner-up's photos, by a `lead` in cosine."""
    entries, evidence = model.manifest.classes, model.evidence
    vectors = evidence.traits.split([len(entry.traits) for entry in entries])[winner].float()
    rivals = evidence.photos.split([len(entry.photos) for entry in entries])[runner_up].float()
    leads = (vectors @ (image["embedding"][0].float() - rivals.mean(0))).tolist() if len(vectors) else []
    rows = [
        (entries[winner].label, trait.text, lead) for trait, lead in zip(entries[winner].traits, leads, strict=True)
    ]
    table = pd.DataFrame([row for row in rows if row[-1] > 0], columns=["label", "text", "lead"])
    return table.sort_values("lead", ascending=False, ignore_index=True)


def _support_photos(model: Model, head: Head, image: Features, lead: Lead, winner: int) -> pd.DataFrame:
    """By their share of the lead. If the head adds no photos up, the winner's own, by their likeness."""
    entries = model.manifest.classes
    rows = [(entry.label, file, pixel_hash) for entry in entries for pixel_hash, file in entry.photos]
    table = pd.DataFrame(rows, columns=["label", "file", "picture"])
    if model.multi_label:
        labels = table.astype(str).groupby("picture")["label"].agg(BETWEEN_LABELS.join)
        rows = [(labels.get(pixel_hash, UNKNOWN), file, pixel_hash) for pixel_hash, file in model.manifest.photos]
        table = pd.DataFrame(rows, columns=table.columns)
    table["similarity"] = (model.evidence.photos.float() @ image["embedding"][0].float()).double().numpy()
    if (shares := head.photo_shares(image)) is not None:
        return table.assign(share=lead(shares).tolist()).sort_values("share", ascending=False, ignore_index=True)
    return table[table["label"] == entries[winner].label].sort_values("similarity", ascending=False, ignore_index=True)


def _token_maps(head: Head, image: Features) -> list[np.ndarray]:
    if (attention := head.attention(image)) is None:
        return []
    return list(attention[0].unflatten(1, (round(attention.shape[2] ** 0.5), -1)).numpy())
