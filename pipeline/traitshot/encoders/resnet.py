"""CLIP's ResNets, rearranged for inference."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from traitshot.encoders.tower import Features, Tower, pool_stages


class ResNetTower(Tower):
    """Takes over an open_clip `ModifiedResNet`: batch norms folded, channels-last, a cheaper pool."""

    def __init__(self, visual: Any) -> None:
        super().__init__(visual.preprocess_cfg["mean"], visual.preprocess_cfg["std"])
        _fold_batch_norms(visual)
        v = visual
        self.stem = nn.Sequential(v.conv1, v.act1, v.conv2, v.act2, v.conv3, v.act3, v.avgpool, v.layer1[0])
        self.stages = nn.ModuleList([v.layer1[1:], v.layer2, v.layer3, v.layer4])
        self.pool = AttentionPool(v.attnpool)
        for convolutions in (self.stem, self.stages):
            convolutions.to(memory_format=torch.channels_last)

    @property
    def trunk(self) -> nn.Module:
        return nn.ModuleList([self.stages, self.pool])

    def features(self, images: Tensor) -> Features:
        # In bf16, the stem and the first block would cause nearly all the loss of precision.
        with torch.autocast(images.device.type, enabled=False):
            x = self.stem(images)
        maps = [x := stage(x) for stage in self.stages]
        embedding, patches = self.pool(x.flatten(2).transpose(1, 2))
        return {"embedding": embedding, "patches": patches, **pool_stages(maps)}


class AttentionPool(nn.Module):
    """CLIP's attention pool, computed for the one query that is kept.

    Projecting that query into the tokens' space replaces projecting every key and value. A patch token is
    a position passed through the value and output projections, which fold into one matrix.
    """

    def __init__(self, pool: Any) -> None:
        super().__init__()
        self.heads = pool.num_heads
        self.positions = pool.positional_embedding
        self.query, self.key, self.value, self.output = pool.q_proj, pool.k_proj, pool.v_proj, pool.c_proj
        self.patch = nn.Linear(self.value.in_features, self.output.out_features)
        self.patch.weight.data = self.output.weight @ self.value.weight
        self.patch.bias.data = self.output(self.value.bias)

    def forward(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """(images, positions, width) -> the class token and the patch tokens."""
        tokens = torch.cat([positions.mean(1, keepdim=True), positions], 1) + self.positions
        query = self.query(tokens[:, 0]).unflatten(1, (self.heads, -1))
        keys, values = (p.weight.unflatten(0, (self.heads, -1)) for p in (self.key, self.value))
        probes = torch.einsum("nhd,hdc->nhc", query * query.shape[-1] ** -0.5, keys)
        mixed = (probes @ tokens.mT).softmax(-1) @ tokens  # the keys' bias cancels in the softmax
        pooled = torch.einsum("nhc,hdc->nhd", mixed, values).flatten(1) + self.value.bias
        return self.output(pooled), self.patch(positions)


def _fold_batch_norms(network: nn.Module) -> None:
    for module in list(network.modules()):
        for (name, layer), (next_name, following) in pairwise(list(module.named_children())):
            if isinstance(layer, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
                setattr(module, name, fuse_conv_bn_eval(layer, following))
                setattr(module, next_name, nn.Identity())
            if isinstance(layer, nn.AvgPool2d) and layer.kernel_size == 1:
                setattr(module, name, nn.Identity())
