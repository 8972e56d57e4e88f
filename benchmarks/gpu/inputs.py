"""What the check runs on: encoders with random weights, and made-up photos."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import open_clip
import torch
from PIL import Image
from safetensors.torch import save_file

from traitshot.training.seeds import seeded

COLOURS = {"red": (170, 90, 90), "green": (90, 160, 100), "blue": (90, 100, 170), "yellow": (170, 160, 90)}
SMALL_TEXT_TOWER = {"width": 64, "heads": 2, "layers": 2}
SMALL_IMAGE_TOWER = {"image_size": 32, "patch_size": 8, "width": 64, "layers": 4}


class Scale(NamedTuple):
    """The first architecture is the backbone, and the second is the extra encoder."""

    architectures: tuple[str, ...]
    settings: dict[str, Any]
    timed_photos: int
    mpg_classes: int
    mpg_settings: dict[str, Any]
    ecer_preset: str
    ecer_steps: int


FULL = Scale(("ViT-B-32", "ViT-B-16-SigLIP2", "RN50"), {"views": 2}, 8192, 1000, {}, "paper", 50)
BRIEF = {"views": 1, "bct.mpg.epochs": 3, "bct.cache.epochs": 2}
REHEARSAL = Scale(("small", "smaller"), BRIEF, 8, 6, BRIEF, "cpu", 1)


class Inputs(NamedTuple):
    """`encoders` has each architecture's name as a `backbone`. `folder` holds `train/` and `test/`."""

    folder: Path
    encoders: dict[str, str]
    scale: Scale


def make_inputs(folder: Path, scale: Scale) -> Inputs:
    write_photos(folder / "train", 32)
    write_photos(folder / "test", 32)
    return Inputs(folder, {name: random_encoder(name, folder / name) for name in scale.architectures}, scale)


def random_encoder(architecture: str, folder: Path) -> str:
    """The architecture's own image tower. Its text tower is a small one, whose tokenizer needs no download."""
    config = open_clip.get_model_config(architecture) or {"embed_dim": 32, "vision_cfg": SMALL_IMAGE_TOWER}
    config = {"embed_dim": config["embed_dim"], "vision_cfg": config["vision_cfg"], "text_cfg": SMALL_TEXT_TOWER}
    folder.mkdir()
    with seeded(len(architecture)):
        save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return f"local-dir:{folder}"


def write_photos(folder: Path, count: int) -> list[Path]:
    """Distinct JPEGs of an ImageNet photo's size, in a folder for each colour: blotches of it, under some grain."""
    grain = np.random.default_rng(0).integers(-12, 12, (375, 500, 1), dtype=np.int16)

    def write(number: int) -> Path:
        label = list(COLOURS)[number % len(COLOURS)]
        blotches = np.random.default_rng([number, *folder.name.encode()]).normal(COLOURS[label], 30, (6, 8, 3))
        smooth = Image.fromarray(blotches.clip(12, 243).astype(np.uint8)).resize((500, 375), Image.Resampling.BILINEAR)
        (folder / label).mkdir(parents=True, exist_ok=True)
        path = folder / label / f"{number}.jpg"
        Image.fromarray((np.asarray(smooth) + grain).astype(np.uint8)).save(path, quality=90)
        return path

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(write, range(count)))
