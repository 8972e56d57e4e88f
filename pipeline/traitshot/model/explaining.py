"""Why a model gave one photo its label."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.data.images import load_image
from traitshot.data.views import render_view
from traitshot.encoders.runtime import Runtime
from traitshot.model.model import Model
from traitshot.report.explanation import Explanation

GRID = 7
WINDOW = 2
CLASSES_SHOWN = 5
PHOTOS_SHOWN = 4
TRAITS_SHOWN = 3


def explain(model: Model, content: bytes, runtime: Runtime) -> Explanation:
    extractor, entries = model.extractor(runtime), model.manifest.classes
    pixels = torch.tensor(render_view(load_image(content, extractor.preprocessing.detail), extractor.preprocessing))
    windows = _windows()
    whole, hidden = extractor.encode(pixels[None]), extractor.encode(hide(pixels, windows))
    best = model.predict_proba(whole)[0][0].topk(min(CLASSES_SHOWN, len(entries)))
    winner, runner_up = best.indices[:2].tolist()

    def lead(scores: Tensor) -> Tensor:
        return model.manifest.calibration.inverse_temperature * (scores[:, winner] - scores[:, runner_up])

    def where(before: Tensor, after: Tensor) -> np.ndarray:
        """Each cell's mean fall over the windows that hide it."""
        return (((before - after)[:, None, None] * windows).sum(0) / windows.sum(0)).numpy()

    embedding, others = whole["embedding"][0].float(), hidden["embedding"].float()
    traits, vectors = _favouring_traits(model, embedding, winner, runner_up)
    top = [entries[number] for number in best.indices.tolist()]
    return Explanation(
        pixels=pixels.numpy(),
        classes=pd.DataFrame(
            {"label": [e.label for e in top], "name": [e.name for e in top], "confidence": best.values.tolist()}
        ),
        parts={name: float(lead(scores)) for name, scores in model.head.parts(whole).items()},
        decision_map=where(lead(model.head.scores(whole)), lead(model.head.scores(hidden))),
        token_maps=_token_maps(model, whole),
        neighbours=_neighbours(model, embedding),
        traits=traits,
        trait_maps=[where(embedding @ vector, others @ vector) for vector in vectors],
    )


def hide(pixels: Tensor, cells: Tensor) -> Tensor:
    """Copies of (size, size, 3) `pixels`, with the (copies, grid, grid) `cells` painted over.

    The paint is the median colour, which leaves a plain background as it is.
    """
    masks = F.interpolate(cells[:, None].float(), pixels.shape[:2])[:, 0, ..., None].bool()
    return pixels.flatten(0, 1).median(0).values.where(masks, pixels)


def _windows() -> Tensor:
    """Every square of neighbouring cells. Hiding a single cell changes too little to measure."""
    offsets = torch.arange(GRID) - torch.arange(GRID - WINDOW + 1)[:, None]
    spans = (offsets >= 0) & (offsets < WINDOW)
    return (spans[:, None, :, None] & spans[None, :, None, :]).flatten(0, 1)


def _favouring_traits(model: Model, embedding: Tensor, winner: int, runner_up: int) -> tuple[pd.DataFrame, Tensor]:
    entries = model.manifest.classes
    vectors = model.evidence.traits.split([len(entry.traits) for entry in entries])[winner].float()
    rivals = model.evidence.photos.split([len(entry.photos) for entry in entries])[runner_up].float()
    table = pd.DataFrame(
        {
            "text": [trait.text for trait in entries[winner].traits],
            "lead": (vectors @ (embedding - rivals.mean(0))).numpy(),
        }
    )
    table = table[table["lead"] > 0].nlargest(TRAITS_SHOWN, "lead")
    return table.reset_index(drop=True), vectors[table.index.tolist()]


def _neighbours(model: Model, embedding: Tensor) -> pd.DataFrame:
    rows = [(entry.label, file, picture) for entry in model.manifest.classes for picture, file in entry.photos]
    table = pd.DataFrame(rows, columns=["label", "file", "picture"])
    table["similarity"] = (model.evidence.photos.float() @ embedding).numpy()
    return table.nlargest(PHOTOS_SHOWN, "similarity").reset_index(drop=True)


def _token_maps(model: Model, features: Features) -> list[np.ndarray]:
    if (attention := model.head.attention(features)) is None:
        return []
    return list(attention[0].unflatten(1, (round(attention.shape[2] ** 0.5), -1)).numpy())
