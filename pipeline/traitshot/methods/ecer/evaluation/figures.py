"""The paper's two pictures of one episode: Fig. 7 and Fig. 8."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from PIL import Image
from sklearn.manifold import TSNE
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features, joined
from traitshot.core.occlusion import falls, hide, windows
from traitshot.data.episodes import Episodes, Tasks
from traitshot.data.images import load_image
from traitshot.data.support import Support
from traitshot.data.views import Preprocessing, render_view
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.data.loading import Load
from traitshot.methods.ecer.evaluation.prediction import prototype_terms
from traitshot.methods.ecer.network.backbones import MAPS
from traitshot.methods.ecer.network.model import ECER
from traitshot.methods.ecer.network.space import standardised

PHOTO_SIZE = 224
MARKS = {"query": (".", 50), "support": ("^", 110), "calibrated prototype": ("*", 280)}


class Scene(NamedTuple):
    """One episode on its own. `features` holds only its images, which are `rows` of the set, support first."""

    network: ECER
    rows: list[int]
    features: Features
    semantics: Tensor
    episode: Episodes


def first_episode(network: ECER, images: Support, semantics: Tensor, episodes: Episodes) -> Scene:
    classes, support, queries = (part[:1] for part in episodes.tasks)
    rows = torch.cat([support.flatten(), queries[0]])
    features = network.encode(images.subset(rows), Runtime.choose("cpu", "fp32"))
    places = torch.arange(len(rows))
    tasks = Tasks(classes, places[: support.numel()].view_as(support), places[None, support.numel() :])
    return Scene(network, rows.tolist(), features, semantics, Episodes(tasks, episodes.answers[:1]))


def draw_tsne(scene: Scene, classes: pd.DataFrame, path: Path) -> None:
    """The queries, support images and calibrated prototypes in two dimensions (ECER-FSL Fig. 7)."""
    network, _, features, semantics, (tasks, answers) = scene
    _, ways, shots = tasks.support.shape
    embeddings, visual, semantic = prototype_terms(network, features, semantics, tasks)
    prototypes = F.normalize(network.prototypes(visual, semantic, shots)[0], dim=-1)
    points = torch.cat([embeddings[tasks.queries[0]], embeddings[tasks.support[0].flatten()], prototypes])
    owners = [answers[0], torch.arange(ways).repeat_interleave(shots), torch.arange(ways)]
    tsne = TSNE(perplexity=min(15, len(points) / 3), random_state=0, method="exact")
    flat = torch.from_numpy(tsne.fit_transform(points.numpy())).split([len(own) for own in owners])

    figure = Figure(figsize=(8, 5.5), layout="constrained")
    axes = figure.subplots()
    for way, number in enumerate(tasks.classes[0].tolist()):
        axes.scatter([], [], color=f"C{way}", marker="s", label=classes["name"][number].replace("$", r"\$"))
    for (kind, (marker, size)), places, own in zip(MARKS.items(), flat, owners, strict=True):
        colours, edge = [f"C{way}" for way in own.tolist()], "none" if kind == "query" else "black"
        axes.scatter(places[:, 0].numpy(), places[:, 1].numpy(), size, colours, marker=marker, edgecolors=edge)
        axes.scatter([], [], size, "grey", marker=marker, label=kind)
    axes.set(xticks=[], yticks=[], title=f"t-SNE of a {ways}-way {shots}-shot test episode")
    figure.legend(loc="outside right center", frameon=False, labelspacing=1)
    _save(figure, path)


def draw_maps(
    scene: Scene, content: bytes, load: Load, classes: pd.DataFrame, entities: pd.DataFrame, path: Path
) -> None:
    """What the name and each entity take from the first support image, at each block (ECER-FSL Fig. 8).

    `content` is that image's file. Each map is scaled to its own peak.
    """
    label, name = classes.loc[int(scene.episode.tasks.classes[0, 0]), ["label", "name"]]
    phrases = [name, *entities.loc[entities["selected"] & (entities["label"] == label), "text"]]
    maps = pattern_maps(scene, photo := render_view(load_image(content), Preprocessing(PHOTO_SIZE)), load)
    figure = Figure(figsize=(2 + 1.2 * (1 + len(maps)), 0.4 + 1.2 * len(phrases)), layout="constrained")
    grid = figure.subplots(len(phrases), 1 + len(maps), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for branch, (row, phrase) in enumerate(zip(grid, phrases, strict=True)):
        row[0].set_ylabel(phrase, rotation=0, ha="right", va="center", parse_math=False)
        for axes in row:
            axes.imshow(photo, extent=(0, 1, 0, 1))
        for axes, own in zip(row[1:], maps, strict=True):
            axes.imshow(own[branch], "inferno", vmin=0, alpha=0.6, interpolation="bilinear", extent=(0, 1, 0, 1))
    titles = [f"block {number}" for number in range(len(MAPS) - len(maps) + 1, len(MAPS) + 1)]
    for axes, title in zip(grid[0], ["support", *titles], strict=True):
        axes.set_title(title)
    _save(figure, path)


@torch.no_grad()
def pattern_maps(scene: Scene, photo: np.ndarray, load: Load) -> list[np.ndarray]:
    """For each SVPE block, how far hiding each part of the photo moves each pattern, as (branches, side, side).

    SVPE's own cosines would not do: a linear layer follows them, so their sign means nothing.
    """
    network, pixels = scene.network, torch.tensor(photo)
    files = {str(number): _png(own) for number, own in enumerate([pixels, *hide(pixels, windows())])}
    images = Support(joined(list(load(list(files), files.__getitem__))), torch.zeros(len(files)).long())
    features = network.encode(images, Runtime.choose("cpu", "fp32"))
    texts = standardised(scene.semantics[scene.episode.tasks.classes[0, 0]], network.text_centre)
    steps = network.pvsa.progress(texts.expand(len(files), -1, -1), [features[name] for name in MAPS])
    return [np.stack([falls(-own, windows()) for own in (step[1:] - step[:1]).norm(dim=-1).T]) for step in steps]


def _png(pixels: Tensor) -> bytes:
    Image.fromarray(pixels.numpy()).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=100, metadata={"Software": None})
