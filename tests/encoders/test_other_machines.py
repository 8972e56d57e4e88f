"""What the encoders do where their fast path, or the GPU, does not work."""

import pytest
import torch

from traitshot.core import adam, products
from traitshot.core.errors import TraitshotError
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.graph import kernels
from traitshot.encoders.on_ray import cores_per_worker
from traitshot.encoders.runtime import Runtime, choose_device

PIXELS = torch.randint(256, (3, 32, 32, 3), dtype=torch.uint8)


def fail(*args, **kwargs):
    raise RuntimeError("no kernel image is available")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_torch_without_the_private_operators_gives_the_same_features(tiny, precision, monkeypatch):
    encoder = Encoder(tiny, Runtime.choose("cpu", precision))
    expected = encoder.encode(PIXELS)["embedding"]
    monkeypatch.setattr(kernels, "ONEDNN", object())
    monkeypatch.setattr(kernels, "_onednn_works", kernels._onednn_works.__wrapped__)
    torch.testing.assert_close(encoder.encode(PIXELS)["embedding"], expected, atol=0.01, rtol=0)


def test_a_network_that_cannot_be_traced_runs_in_its_library(tiny, tmp_path, monkeypatch):
    expected = Encoder(tiny, runtime := Runtime.choose("cpu", "fp32")).encode(PIXELS)
    monkeypatch.setenv("TRAITSHOT_CACHE", str(tmp_path))
    monkeypatch.setattr(torch.export, "export", fail)
    encoder = Encoder(tiny, runtime)
    torch.testing.assert_close(encoder.encode(PIXELS), expected, atol=0.01, rtol=0)
    assert isinstance(encoder.image.network, torch.nn.Module)


def test_a_gpu_that_torch_has_no_kernels_for_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (3, 5))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_90"])
    monkeypatch.setattr(torch, "ones", fail)
    assert choose_device("auto") == torch.device("cpu")
    with pytest.raises(TraitshotError, match=r"no kernel image.*device=cpu"):
        choose_device("cuda")


def test_a_ray_worker_fits_on_every_gpu_node_however_large_the_head_is():
    nodes = [{"Alive": True, "Resources": own} for own in ({"CPU": 64}, {"CPU": 8, "GPU": 2}, {"CPU": 16, "GPU": 1})]
    assert (cores_per_worker(nodes, "GPU"), cores_per_worker(nodes, "CPU")) == (4, 1)


def test_attention_over_a_large_tile_equals_torchs_own():
    query, key, value = torch.randn(3, 2, 3, 900, 8, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu", torch.bfloat16):
        found = kernels.attention(query, key, value)
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value)
    assert torch.cosine_similarity(found.float().flatten(), expected.flatten(), 0) > 0.999


def test_a_torch_with_other_internals_gets_its_public_operations(monkeypatch):
    monkeypatch.setattr(adam, "unwrap", lambda method: fail)
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert adam._plain_adam() is torch.optim.Adam
    assert not products.has_bf16()
    assert products.dots(torch.ones(2, 3).bfloat16(), torch.ones(4, 3).bfloat16()).tolist() == [[3] * 4] * 2
