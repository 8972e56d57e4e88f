"""What the stored models of the releases were fitted on. With a release on the path, running this makes its archive.

In an empty folder: PYTHONPATH=RELEASE/pipeline:THIS_CHECKOUT python -m tests.interfaces.released 0.2.0
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import open_clip
import safetensors.torch
import torch
import transformers
from PIL import Image

from tests.samples import TINY_CONFIG, picture, write_photos

SAVED = Path(__file__).parent / "saved"
METHODS = ["fusion", "bct", "zero_shot", "prototype", "tip_adapter", "gda", "ecer"]


def filled(model):
    """From NumPy's frozen generator, so that the weights' fingerprint is the same on every machine."""
    random = np.random.RandomState(0)
    for _, value in sorted(model.named_parameters(), key=lambda item: item[0]):
        if value.numel() > 1 and not (value == 1).all():
            value.data = torch.tensor(random.uniform(-1, 1, value.shape) / value.shape[-1] ** 0.5).float()
    return model


def write_clip(folder, config):
    Path(folder).mkdir()
    safetensors.torch.save_file(filled(open_clip.CLIP(**config)).state_dict(), f"{folder}/open_clip_model.safetensors")
    Path(folder, "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))


def write_inputs():
    """Two small encoders, and new photos: oblong ones, whose edges 0.1.0 never saw, and a dark one of 16 bits."""
    write_clip("released-clip", TINY_CONFIG)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3, "patch_size": 8, "image_size": 48}
    filled(transformers.Dinov2Model(transformers.Dinov2Config(**sizes))).save_pretrained("released-dino")
    transformers.ViTImageProcessor(size=48).save_pretrained("released-dino")
    Path("new").mkdir()
    for colour in ("red", "green"):
        photo = picture("blue", 5, (150, 50))
        photo.paste(picture(colour, 5, (50, 50)), (50, 0))
        photo.save(f"new/{colour}.png")
    Image.fromarray(np.asarray(picture("red", 6).convert("L")).astype(np.uint16) * 5).save("new/deep.png")


def write_archive(release):
    from traitshot import FewShotClassifier

    write_inputs()
    photos, first = write_photos(Path("photos"), {"red": 3, "green": 3, "blue": 3}), release == "0.1.0"
    shutil.copytree(SAVED.parents[1] / "ecer/saved" / ("v1" if first else "v3"), "network")
    write_clip("texts", TINY_CONFIG | {"embed_dim": 12})
    blueprint = Path("network/ecer.json")
    blueprint.write_text(blueprint.read_text().replace('"toy"', '"local-dir:texts"'))
    settings = {"bct.mpg.epochs": 1, "precision": "fp32", "ecer.model": "network"}
    options = {"backbone": "local-dir:released-clip", "extra_encoders": ["released-dino"], "settings": settings}
    fits = {method: (method, {}) for method in (METHODS if first else [*METHODS, "traits"])}
    if not first:
        fits["pooled"] = "fusion", {"unlabelled": write_photos(Path("pool"), {"red": 9, "green": 9, "blue": 9}, 2)}
    for name, (method, more) in fits.items():
        model = FewShotClassifier(method, **options).fit(photos, **more)
        calibration, factor = model.model_.manifest.calibration, "factor" if first else "inverse_temperature"
        while model.predict_proba("new").max() > 0.9:  # saturated probabilities would agree too easily
            setattr(calibration, factor, getattr(calibration, factor) / 2)
        model.model_.manifest.settings.pop("ecer", None)  # this machine's path
        model.save(f"models/{name}")
        np.save(f"models/{name}.npy", model.predict_proba("new"))
    with tarfile.open(SAVED / f"{release}.tar.gz", "w:gz") as archive:
        archive.add("models")


if __name__ == "__main__":
    write_archive(sys.argv[1])
