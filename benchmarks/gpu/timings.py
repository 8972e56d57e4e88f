"""A device's speed at extraction, at BCT-CLIP's Multi-Property Generator, and at ECER's pre-training."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import open_clip
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.gpu.agreement import Finding, read
from benchmarks.gpu.inputs import Inputs, write_photos
from benchmarks.plain.loop import Plain
from benchmarks.speed.timing import empty_store, timed
from traitshot.config.reading import make_settings
from traitshot.config.settings import Settings
from traitshot.data.support import Support
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.runtime import Runtime, choose_device
from traitshot.methods.bct.contrastive import train_mpg
from traitshot.methods.ecer.network.backbones import build_backbone
from traitshot.methods.ecer.presets import PRESETS
from traitshot.methods.ecer.training.pretraining import Captions, PretrainingPhase
from traitshot.training.loop import Stepper
from traitshot.training.process_group import ProcessGroup
from traitshot.traits.properties import Selection
from traitshot.traits.texts import TextEmbeddings

BATCH = 64
RN50_PATCHES, RN50_DIM = 49, 1024


def timings(inputs: Inputs, device: str) -> dict[str, Callable[[], Finding]]:
    return {
        **{f"extraction, {name}": partial(extraction, inputs, name, device) for name in list(inputs.encoders)[:2]},
        "training the MPG": partial(mpg, inputs, device),
        "ECER's pre-training": partial(ecer_pretraining, inputs, device),
    }


def extraction(inputs: Inputs, name: str, device: str) -> Finding:
    """From files to embeddings, with the weights loaded. traitshot also hashes each file and stores its features."""
    folder, encoder = inputs.folder / "timed", inputs.encoders[name]
    photos = sorted(folder.glob("*/*.jpg")) or write_photos(folder, inputs.scale.timed_photos)
    model, _, preprocess = open_clip.create_model_and_transforms(encoder)
    plain = partial(Plain(model.eval(), model.encode_image, preprocess).features, batch=BATCH, device=device)
    extractor = Extractor.of(Settings(backbone=encoder, extra_encoders=(), device=device, crop="centre"))

    def ours(paths: list[Path]) -> None:
        deque(extractor.features(list(map(str, paths)), read), maxlen=0)

    rates = []
    for work in (plain, ours):
        work(photos[:BATCH])
        with empty_store():
            rates.append(len(photos) / timed(partial(work, photos))[0])
    return Finding(f"{rates[1]:.0f} photos/s, {rates[1] / rates[0]:.2f}× the plain loop's {rates[0]:.0f}")


def mpg(inputs: Inputs, device: str) -> Finding:
    """With the default settings and RN50's features, which it first copies to the device."""
    settings, chosen = make_settings({"shots": 16} | inputs.scale.mpg_settings), choose_device(device)
    support, selection = synthetic_task(inputs.scale.mpg_classes, settings, chosen)
    seconds, (_, losses) = timed(lambda: train_mpg(support, selection, settings.bct.mpg, 1, chosen))
    shape = f"{support.classes} classes of {settings.shots} photos in {settings.views} views"
    return Finding(f"{seconds:.1f} s for {len(losses)} epochs on {shape}", losses[-1] < losses[0])


@torch.enable_grad()
def ecer_pretraining(inputs: Inputs, device: str) -> Finding:
    """Steps on random images, without compiling."""
    recipe, group = PRESETS[inputs.scale.ecer_preset], ProcessGroup(Runtime.choose(device))
    count, size = inputs.scale.ecer_steps * recipe.pretrain.batch_size, recipe.network.size
    pixels = torch.randint(256, (count, size, size, 3), dtype=torch.uint8)
    images = Support({"pixels": pixels}, torch.arange(count) % 64)
    captions = Captions(torch.randn(64, 512), images.labels)
    phase = PretrainingPhase(build_backbone(recipe.network), images, captions, images, recipe.pretrain, group)
    step = Stepper(phase, group)

    def epoch() -> Tensor:
        return torch.stack([step(rows) for rows in phase.batches(0, torch.Generator())]).cpu()

    epoch()
    seconds, losses = timed(epoch)
    return Finding(
        f"{count / seconds:.0f} images/s, `{inputs.scale.ecer_preset}` preset", bool(losses.isfinite().all())
    )


def synthetic_task(classes: int, settings: Settings, device: torch.device) -> tuple[Support, Selection]:
    """Patches and properties that are noise around a centre for each class. Both are on the processor."""
    centres, own = torch.randn(classes, RN50_DIM), settings.traits
    labels = torch.arange(classes).repeat_interleave(int(settings.shots))
    shape = (len(labels), settings.views, RN50_PATCHES, RN50_DIM)
    patches = torch.randn(shape, dtype=torch.float16, device=device).add_(centres[labels, None, None].to(device))
    support = Support({"embedding": patches.mean(2).cpu(), "patches": patches.cpu()}, labels)

    levels = [range(classes), range(own.top_m), range(own.phrases)]
    properties = pd.MultiIndex.from_product(levels, names=["label", "rank", "phrase"]).to_frame(index=False)
    properties["caption"] = properties.index.astype(str)
    vectors = centres[properties["label"].tolist()] + torch.randn(len(properties), RN50_DIM)
    neighbours = (torch.arange(classes)[:, None] + 1 + torch.arange(own.confusions)) % classes
    confusions = pd.DataFrame({"confused_with": neighbours.flatten().numpy()})
    captions = TextEmbeddings(properties["caption"].tolist(), F.normalize(vectors, dim=-1))
    return support, Selection(properties, confusions, captions)
