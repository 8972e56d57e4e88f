import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.encoders.extractors import extractor_of
from traitshot.core.errors import TraitshotError, exit_on_user_error
from traitshot.core.features import gathered
from traitshot.core.store import Store, key_of
from traitshot.data import views as views_module
from traitshot.data.views import Preprocessing, render_view
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.graph import kernels
from traitshot.encoders.runtime import Runtime

pytestmark = pytest.mark.usefixtures("empty_store")


@pytest.fixture
def paths(photos):
    return list(map(str, sorted(photos.glob("*/*.png"))))


def read_file(path):
    return Path(path).read_bytes()


def extract(backbone, paths, views=1, read=read_file):
    """The features, and how many views had to be encoded."""
    batches = list(extractor_of(Encoder(backbone, Runtime.choose("cpu"))).batches(paths, read, views))
    return gathered((b.features for b in batches), len(paths))["embedding"], sum(b.encoded for b in batches)


def test_only_new_views_are_encoded(tiny, paths):
    first, encoded = extract(tiny, paths[:5], views=2)
    more, added = extract(tiny, paths[:6], views=3)
    assert (encoded, added) == (10, 8)
    assert torch.equal(more[:5, :2], first)
    assert not torch.equal(first[:, 0], first[:, 1])


def test_patch_tokens_are_stored_only_when_asked_for(tiny, paths):
    encoder = Encoder(tiny, Runtime.choose("cpu"))
    (vectors,) = extractor_of(encoder).batches(paths[:2], read_file)
    assert "patches" not in vectors.features
    assert len(list(Store("features").entries())) == 2
    (both,), (again,) = (extractor_of(encoder, outputs=["patches"]).batches(paths[:2], read_file) for _ in range(2))
    assert (both.features["patches"].shape, both.encoded, again.encoded) == ((2, 1, 16, 32), 2, 0)


def test_only_the_chosen_photos_reach_the_extra_encoders(tiny, make_backbone, paths, monkeypatch):
    names, runtime = [tiny, make_backbone(3)], Runtime.choose("cpu")
    (full,) = extractor_of(*(Encoder(name, runtime) for name in names)).batches(paths[:4], read_file, keep=False)
    decoded = Mock(wraps=views_module.load_image)
    monkeypatch.setattr(views_module, "load_image", decoded)
    extractor = extractor_of(*(Encoder(name, runtime) for name in names))

    def gated(*mask):
        (batch,) = extractor.batches(paths[:4], read_file, keep=False, needs_extras=lambda _: torch.tensor(mask).bool())
        return batch.features

    assert not gated(0, 0, 0, 0)["extra1.late"].any()
    assert not extractor.encoders[1]._towers
    for name, value in gated(0, 0, 1, 0).items():
        kept = torch.tensor([0, 0, 1, 0]) if name.startswith("extra") else torch.ones(4)
        torch.testing.assert_close(value.movedim(0, -1), full.features[name].movedim(0, -1) * kept.half())
    assert decoded.call_count == 8


@pytest.mark.parametrize(("crop", "seen"), [("whole", True), ("centre", False)])
def test_the_edge_of_a_panorama_is_seen_only_in_the_whole_photo(crop, seen):
    panorama = Image.new("RGB", (900, 100))
    panorama.paste("white", (0, 0, 100, 100))
    assert render_view(panorama, Preprocessing(32).cropped(crop)).any() == seen


def test_random_views_of_the_whole_photo_are_stretched_as_the_plain_one():
    ramp = Image.linear_gradient("L").rotate(90).resize((900, 100))
    assert all(np.ptp(render_view(ramp, Preprocessing(32).cropped("whole"), view)) > 128 for view in range(1, 9))


def test_other_weights_share_nothing(tiny, make_backbone, paths):
    extract(tiny, paths[:3])
    assert extract(make_backbone(1), paths[:3])[1] == 3


def test_a_damaged_entry_is_encoded_again(tiny, paths):
    before, _ = extract(tiny, paths[:3])
    entry = next(Store("features").entries())
    entry.write_bytes(entry.read_bytes()[:-9])
    after, encoded = extract(tiny, paths[:3])
    assert encoded == 1
    torch.testing.assert_close(after, before, atol=0.01, rtol=0)


def test_an_interrupted_run_keeps_what_it_finished(tiny, paths):
    def read(path):
        if path == paths[-1]:
            raise KeyboardInterrupt
        return Path(path).read_bytes()

    with pytest.raises(KeyboardInterrupt):
        extract(tiny, paths, read=read)
    assert extract(tiny, paths)[1] == 8  # the last batch


def test_two_runs_share_the_store_at_once(tiny, paths):
    with ThreadPoolExecutor(2) as pool:
        (first, _), (second, _) = pool.map(lambda _: extract(tiny, paths), range(2))
    assert torch.equal(first, second)
    assert extract(tiny, paths)[1] == 0


def test_a_device_that_runs_out_of_memory_gets_smaller_batches(tiny, monkeypatch):
    encoder, pixels = Encoder(tiny, Runtime.choose("cpu", "fp32")), torch.randint(256, (7, 32, 32, 3)).byte()
    expected, room = encoder.encode(pixels)["embedding"], 2

    def suits(x):
        if len(x) > room:
            raise torch.OutOfMemoryError
        return False

    monkeypatch.setattr(kernels, "_suits_onednn", suits)
    torch.testing.assert_close(encoder.encode(pixels)["embedding"], expected, atol=1e-3, rtol=0)
    room = 0
    with pytest.raises(TraitshotError, match="device=cpu"):
        encoder.encode(pixels)


def test_an_encoder_works_where_the_store_cannot_be_written(tiny, tmp_path, monkeypatch):
    pixels = torch.randint(256, (2, 32, 32, 3)).byte()
    expected = Encoder(tiny, Runtime.choose()).encode(pixels)
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRAITSHOT_CACHE", str(tmp_path / "file"))
    torch.testing.assert_close(Encoder(tiny, Runtime.choose()).encode(pixels), expected)


def test_a_damaged_tower_is_loaded_from_its_library_again(tiny, paths):
    before, _ = extract(tiny, paths[:3])
    for entry in Store("towers").entries():
        entry.write_bytes(entry.read_bytes()[:-9])
    Store("features").prune(0)
    assert torch.equal(extract(tiny, paths[:3])[0], before)


def test_an_edited_local_backbone_shares_nothing_with_its_former_self(make_backbone, paths):
    extract(backbone := make_backbone(2), paths[:3])
    config = Path(backbone.removeprefix("local-dir:")) / "open_clip_config.json"
    config.write_text(config.read_text().replace('"embed_dim"', '"quick_gelu": true, "embed_dim"'))
    assert extract(backbone, paths[:3])[1] == 3


def test_a_full_disk_is_one_line_and_leaves_the_old_entry(monkeypatch):
    store, key = Store("features"), key_of("a")
    store.put(key, b"old")

    def fill(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(SystemExit, match="No space left on device"), exit_on_user_error():
        store.put(key, b"new")
    assert store.get(key) == b"old"
    assert len(list(store.entries())) == 1


@settings(derandomize=True, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.binary(min_size=1), st.integers(0))
def test_the_store_returns_the_value_or_nothing(value, place):
    store, key = Store("any"), key_of(value.hex())
    store.put(key, value)
    assert store.get(key) == value
    file = next(file for file in store.entries() if key.endswith(file.name))
    damaged = bytearray(file.read_bytes())
    damaged[place % len(damaged)] ^= 1
    file.write_bytes(damaged)
    assert store.get(key) is None
