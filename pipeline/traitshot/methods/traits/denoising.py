"""Steadier trait scores, from what all of a photo's features say of them. No label says what a trait should score."""

import torch
from torch import Tensor

from traitshot.core.products import dots
from traitshot.data.support import Support
from traitshot.methods.layers import standardisers
from traitshot.traits.scoring import TraitScorer

RIDGE = 1.0  # in units of a photo's mean squared length
RAW_PHOTOS = 8
"""With this many photos, the raw score and its regression count the same."""


class Denoiser:
    """A ridge regression of each phrase's score on every layer, over the support photos.

    A phrase's vector is mostly noise that the photos do not share. The regression keeps the part along which
    photos of this kind really differ. `scores` has the result on those photos, as standardised (photos, phrases).
    """

    def __init__(self, raw: TraitScorer, support: Support) -> None:
        photos = support.plain(torch.arange(len(support)))
        state = standardisers(photos, support.balance)
        self.means = {layer: state[f"mean.{layer}"] for layer in photos}
        self.scales = {layer: state[f"scale.{layer}"] / own.shape[1] ** 0.5 for layer, own in photos.items()}
        self.layers = {layer: (own.float() - self.means[layer]) * self.scales[layer] for layer, own in photos.items()}
        gram = torch.stack([dots(own, own) for own in self.layers.values()]).sum(0)
        ridge = RIDGE * gram.diag().mean().clamp_min(1e-6)

        self.raw, self.raw_share, targets = raw, RAW_PHOTOS / (RAW_PHOTOS + len(support)), raw(photos)
        self.duals = (1 - self.raw_share) * torch.linalg.solve(gram + ridge * torch.eye(len(gram)), targets)
        scores = targets - ridge * self.duals
        self.spreads = (scores.square().mean(0) + 0.1 * scores.square().mean()).sqrt().clamp_min(1e-3)
        self.scores = scores / self.spreads

    def scorer(self, columns: Tensor) -> TraitScorer:
        """These phrases' scores for any photo."""
        duals, raw_share = self.duals[:, columns] / self.spreads[columns], self.raw_share / self.spreads[columns]
        weights = {layer: duals.T @ own * self.scales[layer] for layer, own in self.layers.items()}
        bias = raw_share * self.raw.bias[columns] - sum(weights[layer] @ mean for layer, mean in self.means.items())
        for feature, own in self.raw.weights.items():
            weights[feature] += raw_share[:, None] * own[columns]
        return TraitScorer(weights, bias)
