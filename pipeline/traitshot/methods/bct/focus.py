"""A loss on the MPG's attention, which the paper does not have.

Eq. 5 only tells classes apart, and the same patches serve each token best for that. Left to it, the tokens look at
the same places, and differ only by what their queries add.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

CLAIM_SHARPNESS = 3.0
OVERLAP_WEIGHT = 4 / 3
TINY = 1e-8


def claims(patches: Tensor, captions: Tensor) -> Tensor:
    """Where each token's traits show more than the other tokens' do, as maps of (images, M, patches) that sum to 1.

    patches: (images, patches, dim). captions: (images, M, dim), the mean caption of each of the class's clusters.
    Centring removes what the captions share, which is the class's name, and what the patches share.
    """
    match = captions @ patches.mT
    match = match - match.mean(2, keepdim=True)
    match = match - match.mean(1, keepdim=True)
    spread = match.square().mean((1, 2), keepdim=True).sqrt().clamp_min(1e-6)
    return F.normalize((CLAIM_SHARPNESS * match / spread).softmax(1), p=1, dim=2)


def focus_loss(attention: Tensor, claimed: Tensor) -> Tensor:
    """The cross-entropy with each token's claim, plus the Bhattacharyya coefficient between each pair of maps."""
    tokens, roots = attention.shape[1], (attention + TINY).sqrt()
    overlap = (roots @ roots.mT).triu(1).sum((1, 2)) / max(1, tokens * (tokens - 1) / 2)
    return OVERLAP_WEIGHT * overlap.mean() - torch.xlogy(claimed, attention + TINY).sum(-1).mean()
