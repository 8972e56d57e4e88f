"""Models that each release saved give the answers that they gave there.

`released/` holds every kind of head but ECER's, each beside its probabilities for the photos in `new/`. These are
oblong, and 0.1.0 never saw their edges. The models were cooled, since saturated probabilities would agree too easily.
Never write these archives again: a new release gets one of its own.
"""

import json
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.samples import TINY_CONFIG
from traitshot import FewShotClassifier


def write_backbone(folder, seed):
    """Its weights come from whole numbers, so they have the same fingerprint on every machine."""
    import open_clip
    import safetensors.torch
    import torch

    weights = open_clip.CLIP(**TINY_CONFIG).state_dict()
    for name, value in weights.items():
        if "ln_" not in name and name != "logit_scale":
            numbers = np.random.PCG64([seed, zlib.crc32(name.encode())]).random_raw(value.numel()) % 129
            weights[name] = (torch.tensor(numbers.astype("f")).view(value.shape) - 64) / 512
    folder.mkdir()
    safetensors.torch.save_file(weights, folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CONFIG}))


@pytest.mark.parametrize(("release", "version", "kinds"), [("0.1.0", 1, 6), ("0.2.0", 3, 10)])
def test_every_head_gives_the_same_probabilities_and_explains_itself(release, version, kinds, tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / f"{release}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    for seed, name in enumerate(["backbone", "extra"]):
        write_backbone(tmp_path / name, seed)
    manifests = sorted(tmp_path.glob("*/model.json"))
    assert len(manifests) == kinds
    for file in manifests:
        file.write_text(file.read_text().replace("local-dir:", f"local-dir:{tmp_path.as_posix()}/"))
        assert json.loads(file.read_bytes())["format_version"] == version
        model, expected = FewShotClassifier.load(file.parent), np.load(file.parent.with_suffix(".npy"))
        np.testing.assert_allclose(model.predict_proba(tmp_path / "new"), expected, atol=0.01, err_msg=file.parent.name)
        assert model.explain(tmp_path / "new/red.png").answer == model.predict(tmp_path / "new/red.png")[0]
