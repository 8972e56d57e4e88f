"""Transformers' blocks in 8-bit integers."""

from collections import Counter
from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from tests.encoders.extractors import extractor_of
from tests.samples import TINY_CONFIG
from traitshot.config.settings import Settings
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.graph import int8
from traitshot.encoders.record import records_of, restored
from traitshot.encoders.runtime import Runtime

# The processor decides, and never `int8.works()`, so that broken kernels fail these tests.
pytestmark = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 is for x86 processors")

FLOAT = Runtime(torch.device("cpu"), torch.float32)
INT8 = Runtime(torch.device("cpu"), torch.float32, int8=True)
PIXELS = torch.randint(256, (5, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def wide(make_backbone):
    return make_backbone(0, vision_cfg=TINY_CONFIG["vision_cfg"] | {"width": 512})


def operations(encoder):
    return {step.operation for step in encoder.image.network.steps}


def product(x, weight):
    return int8.linear(int8.quantised_tokens(x), *int8.quantised_weight(weight), None)


def test_a_huge_channel_or_token_does_not_erase_the_others():
    torch.manual_seed(0)
    x, weight = torch.randn(16, 256), torch.randn(64, 256)
    x[:, 7], weight[:, 7] = 60, 0
    x[3] *= 1000
    assert torch.cosine_similarity(product(x, weight), F.linear(x, weight)).min() > 0.997  # 0.985 without the rotation


def test_no_two_neighbouring_products_overflow_16_bits():
    integers, _ = int8.quantised_weight(torch.eye(64))  # each row turns into 32 weights of one size
    assert 255 * integers.int().unflatten(1, (-1, 2)).sum(-1).abs().max() < 2**15


def test_features_stay_close_and_depend_on_no_other_photo(wide):
    encoder, exact = Encoder(wide, INT8), Encoder(wide, FLOAT)
    outputs = ["embedding", "early", "late", "patches", "block2"]
    found, expected = encoder.encode(PIXELS, outputs), exact.encode(PIXELS, outputs)
    assert "int8.linear" in operations(encoder) - operations(exact)
    assert encoder.image_key != exact.image_key
    for name in outputs:
        assert torch.cosine_similarity(found[name].float(), expected[name].float(), -1).min() > 0.999
    torch.testing.assert_close(encoder.encode(PIXELS[2:3])["late"], found["late"][2:3], atol=0.02, rtol=0)


def test_a_network_that_rounding_spoils_stays_in_floats(wide, empty_store, monkeypatch):
    monkeypatch.setattr(int8, "PEAK", 0.4)
    assert "int8.linear" not in operations(Encoder(wide, INT8))


@pytest.mark.parametrize(("fitted", "here"), [(INT8, INT8), (FLOAT, INT8), (INT8, FLOAT)])
def test_a_model_runs_in_int8_only_if_it_was_fitted_so(wide, fitted, here):
    encoder = restored(records_of(extractor_of(Encoder(wide, fitted))), here).backbone
    assert ("int8.linear" in operations(encoder)) == (fitted.int8 and here.int8)


def test_a_chosen_precision_is_not_rounded_further():
    assert not any(Runtime.choose("cpu", precision).int8 for precision in ("fp32", "bf16"))


@pytest.mark.parametrize("name", [Settings().backbone, *Settings().extra_encoders])
def test_the_default_encoders_blocks_all_multiply_in_int8(name):
    runtime = Runtime.choose("cpu")
    assert runtime.int8 or torch.cpu.get_capabilities().get("amx_bf16")
    graph = encoder_named(name, replace(runtime, int8=True)).image.network
    used = Counter(step.operation for step, _ in graph.plan(["block12"]))
    assert used["int8.linear"] >= 12 * 4  # more where the query, key and value are apart
    assert not used["kernels.linear"] + used["aten.linear.default"]
