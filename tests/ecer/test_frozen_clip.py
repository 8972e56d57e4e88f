from dataclasses import replace

import pandas as pd
import torch

from tests.ecer.toys import ALONE, TOY
from tests.encoders.extractors import extractor_of
from tests.imports import ROOT
from traitshot.config.settings import Settings
from traitshot.core.features import gathered
from traitshot.data.classes import class_table
from traitshot.data.episodes import draw_episodes
from traitshot.data.reader import DataReader
from traitshot.data.support import Support
from traitshot.methods.ecer.data.frozen_clip import clip_features
from traitshot.methods.ecer.data.semantics import clip_of, embed_classes
from traitshot.methods.ecer.evaluation.episodes import evaluate_episodes
from traitshot.methods.ecer.presets import PRESETS
from traitshot.methods.ecer.training.finetuning import finetune

DATA = ROOT / "examples" / "fashion-mnist" / "test"
NO_ENTITIES = pd.DataFrame(columns=["label", "kind", "text", "source"], dtype=str)


def photos(labels, each):
    return [f"{label}/{file.name}" for label in labels for file in sorted((DATA / label).iterdir())[:each]]


def part(labels, clip):
    paths = photos(labels, 4)
    features = gathered(clip_features(paths, DataReader(DATA), clip, 2), len(paths))
    _, semantics = embed_classes(class_table(labels), NO_ENTITIES, clip, 10)
    return Support(features, torch.arange(len(paths)) // 4), semantics


def test_block_maps_come_with_clip_s_usual_features():
    clip, paths, read = clip_of(Settings()), photos(["bag"], 2), DataReader(DATA)
    usual = gathered(extractor_of(clip).features(paths, read), 2)
    blocks = gathered(clip_features(paths, read, clip, 4), 2)
    assert torch.equal(blocks["embedding"], usual["embedding"][:, 0])
    assert [blocks[f"map{number}"].shape[1:] for number in range(1, 5)] == [(16, 768)] * 3 + [(16, 512)]
    assert not torch.equal(blocks["map1"], blocks["map2"])


def test_pvsa_trains_on_frozen_clip_and_is_compared_with_clip_s_own_methods():
    settings, recipe = Settings(), replace(PRESETS["clip"], finetune=replace(TOY.finetune, learning_rate=1e-4))
    classes = (["coat", "dress", "sneaker"], ["sandal", "shirt"], ["bag", "trouser"])
    sets, semantics = map(list, zip(*(part(labels, clip_of(settings)) for labels in classes), strict=True))
    network, history = finetune({}, sets[:2], semantics[:2], "ViT-B-32", recipe, ALONE, 1)
    episodes = draw_episodes(sets[2].labels, 10, 2, 1, 3, torch.Generator().manual_seed(0))
    metrics = evaluate_episodes(network, sets[2].features, semantics[2], episodes, settings.fusion)
    assert history[-1]["loss"] < history[0]["loss"]
    assert list(metrics) == ["ecer", "prototype", "zero_shot", "fusion"]
    assert all(own["accuracy"] > 70 for own in metrics.values())
