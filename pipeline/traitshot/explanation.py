"""Why a model gave one photo its label."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.bct.cache import BCTHead
from traitshot.data.images import load_image
from traitshot.data.views import render_view
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.tower import Features
from traitshot.model import Model

GRID = 7
WINDOW = 2
CLASSES_SHOWN = 5
PHOTOS_SHOWN = 4
TRAITS_SHOWN = 3


@dataclass
class Explanation:
    """The decision is `classes`, `parts`, `decision_map` and `token_maps`. The rest is only evidence.

    classes: the best ones' `label`, `name` and `confidence`.
    parts: the winner's lead over the runner-up in log-odds, split into the terms that the head adds.
    decision_map: for each cell of a grid over `pixels`, how far that lead falls when the cell is hidden.
    token_maps: for BCT-CLIP, each property token's attention over the patches.
    neighbours: the nearest support photos' `label`, `file`, `picture` and `similarity`.
    traits: the winner's traits that the photo has more of than the runner-up's photos, by a `lead` in cosine.
    trait_maps: for each of those, how far the photo's cosine with it falls when a cell is hidden.
    """

    pixels: np.ndarray
    classes: pd.DataFrame
    parts: dict[str, float]
    decision_map: np.ndarray
    token_maps: list[np.ndarray]
    neighbours: pd.DataFrame
    traits: pd.DataFrame
    trait_maps: list[np.ndarray]

    def __str__(self) -> str:
        winner, runner_up = self.classes["name"][:2]
        lines = [
            "The decision",
            *(f"  {row.confidence:6.1%}  {row.label}" for row in self.classes.itertuples()),
            f"  Log-odds of {winner!r} over {runner_up!r}:",
            *(f"  {lead:+6.1f}  {part}" for part, lead in self.parts.items()),
            "Evidence, which the decision does not read",
            "  Nearest support photos (cosine):",
            *(f"  {row.similarity:6.2f}  {row.label}: {row.file}" for row in self.neighbours.itertuples()),
            f"  Traits that favour {winner!r} (lead in cosine):" if len(self.traits) else "  No trait favours it.",
            *(f"  {row.lead:+6.3f}  {row.text}" for row in self.traits.itertuples()),
        ]
        return "\n".join(lines)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Draw it as a PNG file."""
        from traitshot.report.explanation_figure import save_figure

        save_figure(self, Path(path))


def explain(model: Model, content: bytes, runtime: Runtime) -> Explanation:
    extractor, entries = model.extractor(runtime), model.manifest.classes
    pixels = torch.tensor(render_view(load_image(content, extractor.framing.detail), extractor.framing))
    windows = _windows()
    whole, hidden = extractor.encode(pixels[None]), extractor.encode(hide(pixels, windows))
    best = model.judge(whole)[0][0].topk(min(CLASSES_SHOWN, len(entries)))
    winner, runner_up = best.indices[:2].tolist()

    def lead(scores: Tensor) -> Tensor:
        return model.manifest.calibration.factor * (scores[:, winner] - scores[:, runner_up])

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
    """Copies of (size, size, 3) `pixels`, with the (copies, grid, grid) `cells` painted in its mean colour."""
    masks = F.interpolate(cells[:, None].float(), pixels.shape[:2])[:, 0, ..., None].bool()
    return pixels.float().mean((0, 1)).byte().where(masks, pixels)


def _windows() -> Tensor:
    """Every square of neighbouring cells. Hiding a single cell changes too little to measure."""
    offsets = torch.arange(GRID) - torch.arange(GRID - WINDOW + 1)[:, None]
    spans = (offsets >= 0) & (offsets < WINDOW)
    return (spans[:, None, :, None] & spans[None, :, None, :]).flatten(0, 1)


def _favouring_traits(model: Model, embedding: Tensor, winner: int, runner_up: int) -> tuple[pd.DataFrame, Tensor]:
    entries = model.manifest.classes
    vectors = model.evidence.traits.split([len(entry.traits) for entry in entries])[winner].float()
    rivals = model.evidence.photos.split([len(entry.photos) for entry in entries])[runner_up].float()
    table = pd.DataFrame({"text": entries[winner].traits, "lead": (vectors @ (embedding - rivals.mean(0))).numpy()})
    table = table[table["lead"] > 0].nlargest(TRAITS_SHOWN, "lead")
    return table.reset_index(drop=True), vectors[table.index.tolist()]


def _neighbours(model: Model, embedding: Tensor) -> pd.DataFrame:
    rows = [(entry.label, file, picture) for entry in model.manifest.classes for picture, file in entry.photos]
    table = pd.DataFrame(rows, columns=["label", "file", "picture"])
    table["similarity"] = (model.evidence.photos.float() @ embedding).numpy()
    return table.nlargest(PHOTOS_SHOWN, "similarity").reset_index(drop=True)


def _token_maps(model: Model, features: Features) -> list[np.ndarray]:
    if not isinstance(model.head, BCTHead):
        return []
    attention = model.head.mpg.attention(features["patches"])[0]
    return list(attention.unflatten(1, (round(attention.shape[1] ** 0.5), -1)).numpy())
