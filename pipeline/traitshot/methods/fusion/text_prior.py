"""What the classes' names and traits say of a photo, and how far the support photos bear them out."""

import itertools

import pandas as pd
import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.data.support import Support
from traitshot.methods.fusion.words import WordsHead
from traitshot.methods.task import Task
from traitshot.methods.traits.head import nothing_like, summed, trait_state
from traitshot.traits.rows import own_traits
from traitshot.traits.scoring import TraitScorer, encoder_says

# The ways to read the words, with their prior probabilities. A trust multiplies the encoders' own logits, and
# 0 stands for names such as part numbers, or traits that are wrong. Centring is the share of each name's mean
# logit over the photos that is only the encoder's liking for it.
NAME_TRUSTS = {0.0: 0.3, 0.25: 0.22, 0.5: 0.26, 1.0: 0.17, 1.5: 0.05}
CENTRINGS = {0.0: 0.3, 0.5: 0.3, 1.0: 0.4}
TRAIT_TRUSTS = {0.0: 0.45, 0.3: 0.1, 0.6: 0.2, 1.0: 0.15, 1.5: 0.1}
TEMPERING = 0.7  # the photos of a class share their errors, so each counts as less than one witness
LEAST_TRUST = 0.2  # what wrong traits keep by chance at one shot, and must not be given
JUDGING_CELLS = 200_000  # photos times classes

PINNED_TRUST = 1.0


def text_prior(task: Task) -> tuple[WordsHead, Tensor]:
    """The prior, as the posterior mean over the readings, and the logits to expect of it on the support photos.

    One photo per class is enough for that. The user's weights and pins are added last and are not in those logits,
    so that the regression cannot undo them.
    """
    support = task.support
    if not task.texts:
        weight = torch.zeros(support.classes, support.features["embedding"].shape[-1])
        return WordsHead({"text_weight": weight, "text_bias": torch.zeros(support.classes)}), torch.zeros(
            len(support), support.classes
        )
    photos = {feature: support.features[feature][:, 0].float() for feature in task.texts}
    # With some classes unphotographed, the photos' mean is not the mean of all that is to come.
    coverage = (support.counts > 0).float().mean()
    centre = {f: coverage * support.balance[None] @ own / max(1, len(support)) for f, own in photos.items()}

    names = _in_logits(task, {feature: own.names - own.names.mean(0) for feature, own in task.texts.items()})
    table = (
        own_traits(task.traits.descriptions, task.traits.classes)
        if task.traits
        else pd.DataFrame(columns=["owner", "text", "weight", "pinned"])
    )
    owners = torch.tensor(table["owner"].tolist(), dtype=torch.long)
    traits = _in_logits(task, _trait_vectors(task, table.index.tolist(), owners, coverage))
    traits = traits._replace(bias=-traits(centre)[0])
    amounts, trait_logits = _trait_amounts(traits, owners, photos, support)

    name_logits, liking = names(photos), names(centre)[0]
    terms = torch.stack([name_logits, -liking.expand_as(name_logits), trait_logits], -1)
    name_trust, centring, trait_trust = _posterior_mean(terms, support)
    trait_trust = (trait_trust - LEAST_TRUST).clamp_min(0) * (1 + LEAST_TRUST)
    named = TraitScorer({feature: name_trust * own for feature, own in names.weights.items()}, -centring * liking)
    amounts = _as_the_user_says(trait_trust * amounts, owners, table)
    logits = terms @ torch.stack([name_trust, centring, trait_trust])
    state = trait_state(traits, table["text"].tolist(), owners, amounts, named)
    return WordsHead(state), logits - logits.mean(1, keepdim=True)


def _in_logits(task: Task, vectors: dict[str, Tensor]) -> TraitScorer:
    says = encoder_says(vectors)
    weights = {f: task.texts[f].logit_scale * says[f][:, None] * own for f, own in vectors.items()}
    return TraitScorer(weights, torch.zeros(len(next(iter(vectors.values())))))


def _trait_vectors(task: Task, rows: list[int], owners: Tensor, coverage: Tensor) -> dict[str, Tensor]:
    """Each trait less the usual class's words. A name stands in for missing traits only if photos can centre it."""
    vectors = {}
    for feature, texts in task.texts.items():
        own = Support({}, owners, ways=len(texts.names))
        means = own.class_means(texts.traits[rows])
        described = means.sum(0) / own.counts.count_nonzero().clamp_min(1)
        vectors[feature] = texts.traits[rows] - described.lerp(texts.or_names(means).mean(0), coverage)
    return vectors


def _trait_amounts(traits: TraitScorer, owners: Tensor, photos: Features, support: Support) -> tuple[Tensor, Tensor]:
    """Each trait's part in its class's logit, and those logits of (photos, classes), with each photo left out."""
    amounts, left_out = torch.zeros(len(owners)), torch.zeros(len(support))
    variances = [
        (weight @ photos[f].T.cov(correction=0) * weight).sum(1) for f, weight in traits.weights.items() if len(support)
    ]
    spread = sum((variance.mean().sqrt() for variance in variances), torch.tensor(1e-6))
    for owner in owners.unique():
        columns, rows = owners == owner, support.labels == owner
        own = TraitScorer({f: weight[columns] for f, weight in traits.weights.items()}, traits.bias[columns])
        scores = own({feature: values[rows] for feature, values in photos.items()})
        total, count = scores.sum(0) / spread, len(scores)
        amounts[columns] = _credence(total, count) / scores.shape[1]
        left_out[rows] = (_credence(total - scores / spread, count - 1) * scores).mean(1)
    logits = summed(traits, owners, amounts, nothing_like(traits, support.classes))(photos)
    return amounts, logits.scatter_(1, support.labels[:, None], left_out[:, None])


def _credence(total: Tensor, photos: int) -> Tensor:
    """1 before any photo, up to 1.4 if their standardised scores bear the trait out, and down to 0 if they deny it."""
    return (1 + 2 * total / (photos + 2)).sigmoid() / torch.tensor(1.0).sigmoid()


def _posterior_mean(terms: Tensor, support: Support) -> Tensor:
    """The factors of the (photos, classes, 3) terms: the names' logits, their centring, and the traits' logits."""
    grid = list(itertools.product(NAME_TRUSTS, CENTRINGS, TRAIT_TRUSTS))
    readings = torch.tensor([(name, name * centring, trait) for name, centring, trait in grid])
    priors = torch.tensor(
        [NAME_TRUSTS[name] * CENTRINGS[centring] * TRAIT_TRUSTS[trait] for name, centring, trait in grid]
    )
    rows = torch.arange(0, len(support), 1 + len(support) * support.classes // JUDGING_CELLS)
    chances = (terms[rows] @ readings.T).log_softmax(1)[torch.arange(len(rows)), support.labels[rows]]
    return (priors.log() + TEMPERING * support.balance[rows] @ chances).softmax(0) @ readings


def _as_the_user_says(amounts: Tensor, owners: Tensor, table: pd.DataFrame) -> Tensor:
    """A pinned trait is trusted whatever the photos say, and counts as half of its class's words, or its share."""
    pinned = torch.tensor(table["pinned"].tolist())
    floors = PINNED_TRUST * pinned / owners.bincount(pinned.float())[owners].clamp_min(2)
    return amounts.maximum(floors) * torch.tensor(table["weight"].tolist())
