"""Fitting the fusion head, and scoring with it."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.config.settings import FusionSettings
from traitshot.core.console import say
from traitshot.core.products import dots
from traitshot.core.tensors import under
from traitshot.encoders.features import Features
from traitshot.heads.base import Head
from traitshot.heads.fusion.ridge import factorise, kernel, targets, tune, usual_knobs
from traitshot.heads.fusion.text_prior import TextPrior, text_priors
from traitshot.support import ClassTexts, Support

VARIANCE_FLOOR = 0.1
TUNING_PHOTOS = 1600
TUNING_SHOTS = 64
ROWS_AT_ONCE = 2048


class FusionHead(Head):
    """Scores are the text prior plus `kernel(photo, centres) @ coefficients`.

    Each layer has a `mean.` and a `scale.`, and its place in `shares`, in the order of the layers' names.
    """

    def parts(self, features: Features) -> dict[str, Tensor]:
        state = self.state
        joined = _joined(_directions(features, state), state["shares"])
        similarity = kernel(dots(joined, self.centres), state["sharpness"])
        return {
            "class names and traits": TextPrior(state["text_weight"], state["text_bias"]).logits(features["embedding"]),
            "likeness to the support photos": dots(similarity, self.coefficients),
        }

    def scores(self, features: Features) -> Tensor:
        text, photos = self.parts(features).values()
        return text + photos

    @cached_property
    def centres(self) -> Tensor:
        return self.state["centres"].float()

    @cached_property
    def coefficients(self) -> Tensor:
        return self.state["coefficients"].T.contiguous()


def fusion(support: Support, texts: ClassTexts, settings: FusionSettings) -> Head:
    """Only the plain views are used: random crops were measured to add nothing."""
    support = _at_most(support.without("patches"), settings.max_photos)
    features = support.plain(torch.arange(len(support)))
    state = {name: value for layer in features for name, value in _standardiser(layer, features, support).items()}
    directions = _directions(features, state)
    judged, final = text_priors(features["embedding"], support, texts)
    logits = judged.logits(features["embedding"])

    rows, classes = _tuning_sample(support)
    sample = Support({}, torch.searchsorted(classes, support.labels[rows]))
    cosines = torch.stack([layer[rows] @ layer[rows].T for layer in directions], -1)
    knobs = tune(usual_knobs(sorted(features), support), cosines, logits[rows][:, classes], sample)

    shares, sharpness = knobs.layers.softmax(0), knobs.sharpness.exp()
    centres = _joined(directions, shares).half().float()
    gram = torch.empty(len(support), len(support))
    for part, block in zip(centres.split(ROWS_AT_ONCE), gram.split(ROWS_AT_ONCE), strict=True):
        block.copy_(kernel(dots(part, centres), sharpness))
    factor = factorise(gram, support, knobs)
    del gram, block
    return FusionHead(
        {
            **state,
            "shares": shares,
            "sharpness": sharpness,
            "centres": centres.half(),
            "coefficients": torch.cholesky_solve(targets(logits, support, knobs), factor),
            "text_weight": knobs.text.exp() * final.weight,
            "text_bias": knobs.text.exp() * final.bias,
        }
    )


def _standardiser(layer: str, features: Features, support: Support) -> dict[str, Tensor]:
    values = features[layer].float()
    mean = support.class_means(values).mean(0)
    variance = support.class_means((values - mean).square()).mean(0)
    floor = (VARIANCE_FLOOR * variance.mean()).clamp_min(1e-12)
    return {f"mean.{layer}": mean, f"scale.{layer}": (variance + floor).rsqrt()}


def _directions(features: Features, state: dict[str, Tensor]) -> list[Tensor]:
    """Each layer, standardised and at unit length."""
    layers = sorted(under("mean.", state))
    return [F.normalize((features[n].float() - state[f"mean.{n}"]) * state[f"scale.{n}"], dim=-1) for n in layers]


def _joined(directions: list[Tensor], shares: Tensor) -> Tensor:
    """One vector a photo, whose dot products are the layers' cosines, weighted by their shares."""
    return torch.cat([layer * shares[place].sqrt() for place, layer in enumerate(directions)], -1)


def _tuning_sample(support: Support) -> tuple[Tensor, Tensor]:
    """Rows and their classes. Past the limit, whole classes are dropped, which keeps the number of shots."""
    classes = torch.randperm(support.classes, generator=torch.Generator().manual_seed(0))
    classes = classes[support.counts.clamp_max(TUNING_SHOTS)[classes].cumsum(0) <= TUNING_PHOTOS].sort().values
    return (torch.isin(support.labels, classes) & (support.places() < TUNING_SHOTS)).nonzero()[:, 0], classes


def _at_most(support: Support, photos: int) -> Support:
    """The solve is cubic in the photos, so past the limit the largest classes are cut."""
    if len(support) <= max(photos, support.classes):
        return support
    say(f"Fusion learns from {max(photos, support.classes)} of {len(support)} photos (fusion.max_photos).")
    return support.subset(support.places().argsort(stable=True)[: max(photos, support.classes)].sort().values)
