"""Devices, overflows, a shared store and a changing hub."""

import json
import shutil
import threading
from pathlib import Path

import huggingface_hub.constants
import pytest
import safetensors.torch
import torch
import transformers
from torch.overrides import TorchFunctionMode

from traitshot.core.store import Store
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.feature_store import FeatureStore
from traitshot.encoders.graph.graph import Graph
from traitshot.encoders.libraries.names import _library_of
from traitshot.encoders.record import record_of, restored_encoder
from traitshot.encoders.runtime import Runtime

FP32 = Runtime.choose("cpu", "fp32")
PIXELS = torch.randint(256, (3, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def test_copies_to_and_from_the_device_happen_in_its_turn(tiny, monkeypatch):
    encoder, lock, held = Encoder(tiny, FP32), threading.Lock(), []
    tokens, _ = encoder.text.tokenize(["a cat"]), encoder.image
    monkeypatch.setattr(Runtime, "turn", lambda runtime: lock)

    class Watching(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function in (torch.Tensor.cpu, torch.Tensor.to):
                held.append(lock.locked())
            return function(*args, **kwargs or {})

    with Watching():
        encoder.encode(PIXELS), encoder.embed(tokens)
    assert held
    assert all(held)


def test_an_encoder_that_overflows_fp16_gives_the_features_of_fp32(make_backbone):
    name = make_backbone(4)
    file = Path(name.removeprefix("local-dir:"), "open_clip_model.safetensors")
    weights = safetensors.torch.load(file.read_bytes())
    weights["visual.transformer.resblocks.0.mlp.c_proj.bias"][0] = 2e5  # as DINOv3's largest activations are
    safetensors.torch.save_file(weights, file)
    outputs = ["embedding", "late", "block2"]
    found, expected = (Encoder(name, own).encode(PIXELS, outputs) for own in (Runtime.choose("cpu", "fp16"), FP32))
    assert all(value.isfinite().all() for value in found.values())
    torch.testing.assert_close(found, expected)


def test_stored_features_that_are_not_numbers_count_as_missing(empty_store):
    FeatureStore().put("key", {"embedding": torch.tensor([1, torch.nan]).half()})
    assert FeatureStore().get("key", {"embedding": [2]}) is None


@pytest.mark.parametrize(
    "operation", ["kernels.torch.save", "operator.call", "aten.from_file.default", "aten.add.__class__", "int8.works"]
)
def test_a_stored_graph_with_an_unlisted_operation_is_traced_again(operation, tiny, empty_store):
    expected, store = (first := Encoder(tiny, FP32)).encode(PIXELS), Store("towers")
    steps, *rest = json.loads(store.get(key := first._loader._graph_key("image", first.spec.weights)))
    steps[0][1] = operation
    store.put(key, json.dumps([steps, *rest]).encode())
    torch.testing.assert_close((again := Encoder(tiny, FP32)).encode(PIXELS), expected)
    assert isinstance(again.image.network, Graph)
    assert operation.encode() not in store.get(key)


def test_a_graph_cannot_reach_a_function_through_an_argument():
    graph = Graph([["%y", "operator.getitem", [["@load"], 0], {}, []]], {"y": "%y"}, {})
    with pytest.raises(KeyError):
        graph(PIXELS, ["y"])


@pytest.mark.parametrize(
    ("name", "library"),
    [("convnext_tiny", "timm"), ("swin_base_patch4_window7_224", "timm"), ("convnext_base_w", "open_clip")],
)
def test_a_name_that_two_libraries_know_goes_to_the_one_with_weights(name, library):
    assert _library_of(name)[0] == library


@pytest.mark.parametrize("scheme", ["", "hf-hub:"], ids=["transformers", "open_clip"])
def test_a_model_gets_its_revision_back_after_the_repository_changes(
    scheme, make_backbone, tmp_path, empty_store, monkeypatch
):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--someone--encoder"
    (repository / "refs").mkdir(parents=True)

    def publish(seed):
        """As the hub's cache holds a download, on a machine that has not used the encoder yet."""
        snapshot = repository / "snapshots" / (commit := str(seed) * 40)
        if scheme:
            shutil.copytree(make_backbone(seed).removeprefix("local-dir:"), snapshot)
        else:
            sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "image_size": 32}
            transformers.ViTModel(transformers.ViTConfig(**sizes)).save_pretrained(snapshot)
            transformers.ViTImageProcessor(size=32).save_pretrained(snapshot)
        (repository / "refs/main").write_text(commit)
        encoder_named.cache_clear()
        shutil.rmtree(empty_store)
        empty_store.mkdir()
        return Encoder(f"{scheme}someone/encoder", FP32)

    first = publish(1)
    record, expected = record_of(first), first.encode(PIXELS)
    assert publish(2).spec.weights != record.weights
    assert record.revision == "1" * 40
    torch.testing.assert_close(restored_encoder(record, FP32).encode(PIXELS), expected)
