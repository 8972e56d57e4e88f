"""PatchCore (Roth et al. 2022), plainly: a greedy coreset of a ResNet's middle layers, and the farthest patch."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import timm
import torch
from PIL import Image
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor
from torch.nn import functional as F

NETWORK, SIDE, CORESET_SHARE = "resnet50.a1_in1k", 448, 0.02


@torch.no_grad()
def patchcore_scores(good: Iterable[str], photos: Iterable[str]) -> list[float]:
    patches = torch.cat([_patches(path) for path in good])
    small = patches.float() @ torch.randn(patches.shape[1], 128, generator=torch.Generator().manual_seed(0))
    lengths, nearest, chosen = small.square().sum(1), torch.full([len(small)], torch.inf), [0]
    while len(chosen) < CORESET_SHARE * len(small):
        nearest = nearest.minimum(lengths - 2 * small @ small[chosen[-1]] + lengths[chosen[-1]])
        chosen.append(int(nearest.argmax()))
    return [float(torch.cdist(_patches(path).float(), patches[chosen].float()).amin(1).max()) for path in photos]


@cache
def _patches(path: str) -> Tensor:
    network, pixels = _network(), np.array(Image.open(path).convert("RGB").resize((SIDE, SIDE))) / np.float32(255)
    mean, std = torch.tensor(IMAGENET_DEFAULT_MEAN), torch.tensor(IMAGENET_DEFAULT_STD)
    layers = network(((torch.from_numpy(pixels) - mean) / std)[None].permute(0, 3, 1, 2))
    pooled = [F.interpolate(F.avg_pool2d(layer, 3, 1, 1), layers[0].shape[2:], mode="bilinear") for layer in layers]
    return torch.cat(pooled, 1)[0].flatten(1).T.half()


@cache
def _network() -> torch.nn.Module:
    return timm.create_model(NETWORK, pretrained=True, features_only=True, out_indices=(2, 3)).eval()
