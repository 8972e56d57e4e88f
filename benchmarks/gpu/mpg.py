"""Training BCT-CLIP's Multi-Property Generator at ImageNet's shape, on synthetic features."""

import pandas as pd
import torch
from torch.nn import functional as F

from traitshot.config.settings import Settings
from traitshot.data.support import Support
from traitshot.traits.properties import Selection
from traitshot.traits.texts import TextEmbeddings

RN50_PATCHES, RN50_DIM = 49, 1024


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
