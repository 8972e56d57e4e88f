import json
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from safetensors.torch import load_file

from tests.ecer.toys import RUNTIME, toy_classes
from traitshot.config.settings import FusionSettings
from traitshot.core.errors import TraitshotError
from traitshot.data.episodes import Tasks
from traitshot.data.support import Support
from traitshot.methods.ecer.evaluation.episodes import predict_episodes
from traitshot.methods.ecer.head import ECERHead
from traitshot.methods.ecer.method import ecer_head, model_needs
from traitshot.methods.ecer.network.encoding import encoded
from traitshot.methods.ecer.network.folder import write_network
from traitshot.methods.ecer.network.model import ECER

IMAGES, SEMANTICS = toy_classes(3, 4)
PIXELS = IMAGES.features["pixels"]
ROWS = torch.tensor([[0, 1], [8, 9], [16, 17], [24, 25]])
SUPPORT = Support({"ecer.pixels": PIXELS[ROWS.flatten(), None]}, IMAGES.labels[ROWS.flatten()])


@pytest.fixture
def folder(trained, tmp_path):
    write_network(trained, tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def head(folder):
    return ecer_head(folder, SUPPORT, SEMANTICS[:, 0], list(SEMANTICS[:, 1:]))


def test_a_saved_head_predicts_what_the_same_episode_does(trained, head):
    saved = ECERHead(safetensors.torch.load(bytes(head)))
    scores = saved.scores({"ecer.pixels": PIXELS.double()})
    features = encoded(IMAGES, trained.backbone, 2, RUNTIME).features
    tasks = Tasks(torch.arange(4)[None], ROWS[None], torch.arange(32)[None])
    assert torch.equal(
        scores.argmax(1), predict_episodes(trained, features, SEMANTICS, tasks, FusionSettings())["ecer"][0]
    )
    assert (scores.argmax(1) == IMAGES.labels).float().mean() > 0.6


def test_without_the_trust_check_a_prototype_ignores_how_many_entities_other_classes_have(trained, folder):
    edit_manifest(folder, aggregation=asdict(trained.blueprint.aggregation) | {"trust": False})
    head = ecer_head(folder, SUPPORT, SEMANTICS[:, 0], list(SEMANTICS[:, 1:]))
    uneven = [SEMANTICS[0, 1:], SEMANTICS[1, :0], SEMANTICS[2, 1:].repeat(3, 1), SEMANTICS[3, 1:2]]
    prototypes = ecer_head(folder, SUPPORT, SEMANTICS[:, 0], uneven).state["prototypes"]
    same = torch.isclose(prototypes, head.state["prototypes"], atol=1e-5).all(1)
    assert same.tolist() == [True, False, True, False]
    assert prototypes.isfinite().all()


def test_a_fit_drops_words_that_its_photos_contradict(trained, folder):
    opposite = 2 * SEMANTICS.mean(0) - SEMANTICS
    prototypes = ecer_head(folder, SUPPORT, opposite[:, 0], list(opposite[:, 1:])).state["prototypes"]
    visual = trained.space(trained.backbone(PIXELS)["embedding"])[ROWS].sum(1)
    torch.testing.assert_close(prototypes, trained.alpha * visual, atol=2e-3, rtol=0)


def test_a_model_that_never_saw_an_entity_ignores_them(trained):
    blueprint = trained.blueprint._replace(aggregation=replace(trained.blueprint.aggregation, shortcut=False))
    network, features = ECER(blueprint, None).eval(), encoded(IMAGES, trained.backbone, 2, RUNTIME).features
    network.fit_statistics(features["embedding"], IMAGES.labels, SEMANTICS[:, :1])
    with_entities, without = (network.semantic_term(features, SEMANTICS[IMAGES.labels, :n]) for n in (3, 1))
    assert torch.allclose(with_entities, without, atol=1e-6)


def test_views_of_a_photo_count_as_one_shot(folder, head):
    tripled = Support({"ecer.pixels": SUPPORT.features["ecer.pixels"].repeat(1, 3, 1, 1, 1)}, SUPPORT.labels)
    prototypes = ecer_head(folder, tripled, SEMANTICS[:, 0], list(SEMANTICS[:, 1:])).state["prototypes"]
    assert torch.allclose(prototypes, head.state["prototypes"], atol=1e-3)


@pytest.mark.parametrize("version", ["v1", "v3"])
def test_a_model_of_each_format_still_gives_the_outputs_that_it_gave_when_saved(version):
    """Never write these folders again: a new format gets a folder of its own beside them."""
    folder = Path(__file__).parent / "saved" / version
    example = load_file(folder / "example.safetensors")
    support, semantics = Support({"ecer.pixels": example["support"][:, None]}, example["labels"]), example["semantics"]
    head = ecer_head(folder, support, semantics[:, 0], list(semantics[:, 1:]))
    torch.testing.assert_close(head.state["prototypes"], example["prototypes"], rtol=0, atol=2e-3)
    torch.testing.assert_close(head.scores({"ecer.pixels": example["queries"]}), example["scores"], rtol=0, atol=0.02)


def test_a_model_s_needs_are_read_without_its_weights(folder):
    (folder / "weights.safetensors").unlink()
    assert model_needs(folder) == (16, "toy")


def edit_manifest(folder, **changes):
    (folder / "ecer.json").write_text(json.dumps(json.loads((folder / "ecer.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / "ecer.json").unlink(), "not a trained ECER model"),
        (lambda folder: (folder / "ecer.json").write_text("{"), "ecer.json is damaged"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"cut"), "weights.safetensors is damaged"),
        (lambda folder: edit_manifest(folder, format_version=4), "format version 4"),
        (lambda folder: edit_manifest(folder, architecture={"backbone": "clip"}), "frozen CLIP"),
        (lambda folder: edit_manifest(folder, architecture={"size": 84}), "84 × 84"),
    ],
)
def test_an_unusable_model_is_a_one_line_error(folder, harm, message):
    harm(folder)
    with pytest.raises(TraitshotError, match=message):
        ecer_head(folder, SUPPORT, SEMANTICS[:, 0], list(SEMANTICS[:, 1:]))
