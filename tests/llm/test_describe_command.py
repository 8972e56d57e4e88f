"""`traitshot describe`, with a text encoder that knows colours and a server that plays the LLM."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional as F

from tests.data.test_images import saved
from tests.fake_llm import Response
from tests.samples import COLOURS, picture, write_photos
from traitshot.config.settings import Settings
from traitshot.data.images import load_image
from traitshot.data.index import index_data
from traitshot.data.splits import query_set
from traitshot.data.support import Support
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.runtime import Runtime
from traitshot.traits.classes import classes_of
from traitshot.traits.writing.differences import confused_pairs
from traitshot.traits.writing.examples import Examples
from traitshot.traits.writing.from_photos import photo_traits

FOLDERS = {"red": "ruby", "green": "jade", "blue": "lapis"}
EVERY_COLOUR = Response(json.dumps([f"{colour} blotches" for colour in FOLDERS]))


@pytest.fixture(autouse=True)
def text_encoder_that_knows_colours(tiny, monkeypatch):
    swatches = torch.tensor([COLOURS[colour] for colour in FOLDERS], dtype=torch.uint8)[:, None, None]
    seen = Encoder(tiny, Runtime.choose("cpu")).encode(swatches.repeat(1, 32, 32, 1))["embedding"].float()

    def embed(encoder, texts):
        named = torch.tensor([[float(colour in text.split()) for colour in FOLDERS] for text in texts]).view(-1, 3)
        noise = torch.randn(len(texts), seen.shape[1], generator=torch.Generator().manual_seed(0))
        return F.normalize(named @ F.normalize(seen - seen.mean(0)) + 0.01 * noise)

    monkeypatch.setattr("traitshot.traits.texts.embed_texts", embed)


@pytest.fixture
def stones(tmp_path):
    return write_photos(tmp_path / "stones", dict.fromkeys(FOLDERS, 8), folders=FOLDERS)


@pytest.fixture
def describe(cli, tiny, server, tmp_path):
    def run(data, *options):
        settings = ["--backbone", tiny, "-S", "extra_encoders=[]", "-S", f"llm.api_base={server.api_base}"]
        printed = cli("describe", data, "-o", tmp_path / "traits.csv", *settings, *options)
        return pd.read_csv(tmp_path / "traits.csv"), printed.err

    return run


def test_the_photos_choose_from_the_bank_and_fit_reads_the_table(describe, stones, server, cli, tiny, tmp_path):
    traits, _ = describe(stones)
    assert set(traits["label"]) == set(FOLDERS.values()) and traits["score"].between(0, 1).all()
    assert traits.groupby("label")["score"].is_monotonic_decreasing.all()
    assert not server.requests
    options = ["--descriptions", tmp_path / "traits.csv", "--backbone", tiny, "-S", "extra_encoders=[]"]
    assert f"{len(traits)} properties from" in cli("fit", stones, "-o", tmp_path / "model", *options).err


def test_a_class_with_too_few_photos_gets_a_row_to_fill(describe, stones):
    traits, _ = describe(stones, "--shots", "2")
    assert traits["label"].tolist() == sorted(FOLDERS.values()) and traits[["text", "score"]].isna().all(axis=None)


def test_an_existing_table_is_replaced_only_by_force(describe, stones, tmp_path):
    (tmp_path / "traits.csv").write_text(edited := "label,text,score,weight,kind,source\nruby,mine,,pin,,\n")
    with pytest.raises(SystemExit, match="--force"):
        describe(stones)
    assert (tmp_path / "traits.csv").read_text() == edited
    assert "mine" not in set(describe(stones, "--force")[0]["text"])


def test_the_second_round_keeps_what_the_photos_confirm(describe, stones, server):
    server.respond = lambda request: EVERY_COLOUR if "confuses" in request.prompt else Response('["a hard surface"]')
    traits, _ = describe(stones, "--llm", server.model)
    second = traits[traits["source"].str.contains("against")]
    for colour, label in FOLDERS.items():
        assert second.loc[second["label"] == label, "text"].tolist() == [f"{colour} blotches"]
    assert len(server.requests) == 6 + 6 and not any(request.photos for request in server.requests)


def test_the_pair_with_mistakes_comes_before_the_pair_with_the_nearest_means():
    angles = torch.tensor([0, 0.01, 0.1, 0.11, 1, 1.6, 1.3, 1.9])
    support = Support({"embedding": torch.stack([angles.cos(), angles.sin()], 1)[:, None]}, torch.arange(8) // 2)
    assert confused_pairs(support, 2) == [(2, 3), (0, 1)]


def test_a_vision_model_sees_a_few_training_photos_and_the_others_judge(describe, stones, server):
    server.respond = lambda request: EVERY_COLOUR
    traits, notices = describe(stones, "--vision-model", server.model)
    assert traits[["label", "text"]].values.tolist() == sorted([label, f"{c} blotches"] for c, label in FOLDERS.items())
    sent = [np.asarray(photo, float) for request in server.requests for photo in request.photos]
    assert f"Sending {len(sent)} training photos to {server.model} at 127.0.0.1." in notices

    images = index_data(stones).images
    named = images[images["picture"].str[:16].isin(re.findall(r"photo:(\w{16})\b", " ".join(traits["source"])))]
    assert len(named) == len(sent) and not set(named["path"]) & set(query_set(images)["path"])
    for path in named["path"]:
        assert min(np.abs(np.asarray(load_image(stones / path)) - photo).mean() for photo in sent) < 3


def test_a_trait_of_only_the_shown_photo_is_not_confirmed(tiny, server):
    colours = {"mixed": ["red", "green"], "ruby": ["red", "red"], "single": ["blue"]}
    rows = [(f"{label}{n}", label, colour) for label, own in colours.items() for n, colour in enumerate(own)]
    photos = pd.DataFrame(rows, columns=["path", "label", "colour"]).assign(picture=lambda table: table["path"])
    read = {path: saved(picture(colour, seed), "PNG") for seed, (path, _, colour) in enumerate(rows)}.get
    settings = Settings(backbone=tiny, extra_encoders=(), llm={"api_base": server.api_base})
    examples = Examples.encode(photos, read, classes_of(photos["label"], settings), settings)
    server.respond = lambda request: Response('["red blotches"]')
    traits = photo_traits(examples, read, server.model).set_index("label")
    assert traits["source"].to_dict() == {"ruby": "photo:ruby0", "single": "photo:single0"}
    assert traits["score"].isna().tolist() == [False, True]
