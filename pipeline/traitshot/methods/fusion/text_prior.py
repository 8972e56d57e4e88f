"""What the classes' names and traits say of a photo, and how far the support photos bear them out."""

import itertools
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.methods.fusion.trait_terms import TraitTerms, coverage, in_logits
from traitshot.methods.fusion.words import WordsHead
from traitshot.methods.task import Task
from traitshot.methods.traits.building import trait_state
from traitshot.traits.scoring import TraitScorer

# The ways to read the words, with their prior probabilities. A trust multiplies the encoders' own logits, and
# 0 stands for names such as part numbers, or traits that are wrong. Centring is the share of each name's mean
# logit over the photos that is only the encoder's liking for it.
NAME_TRUSTS = {0.0: 0.3, 0.25: 0.22, 0.5: 0.26, 1.0: 0.17, 1.5: 0.05}
CENTRINGS = {0.0: 0.3, 0.5: 0.3, 1.0: 0.4}
TRAIT_TRUSTS = {0.0: 0.45, 0.3: 0.1, 0.6: 0.2, 1.0: 0.15, 1.5: 0.1}
TEMPERING = 0.7  # the photos of a class share their errors, so each counts as less than one witness
CHANCE = (0.5, 1.4)  # in standard errors; two photos that both agree with the traits give 1.41
JUDGING_CELLS = 200_000  # photos times classes


def text_prior(task: Task) -> tuple[WordsHead, Tensor]:
    """The prior, as the posterior mean over the readings, and the logits to expect of it on the support photos.

    One photo per class is enough for that. The user's weights and pins are added last and are not in those logits,
    so that the regression cannot undo them.
    """
    support, classes = task.support, task.support.classes
    if support.multi_label:  # each of a photo's labels judges the words as a photo of that class would
        words, logits = text_prior(replace(task, support=support.pairs()))
        rows = support.members.nonzero()[:, :1].expand_as(logits)
        whole = words.scores(support.plain(torch.arange(len(support))))
        return words, whole.scatter_reduce(0, rows, logits, "mean", include_self=False)
    if not task.texts:
        weight = torch.zeros(classes, support.features["embedding"].shape[-1])
        return WordsHead({"text_weight": weight, "text_bias": torch.zeros(classes)}), torch.zeros(len(support), classes)
    photos = {feature: support.features[feature][:, 0].float() for feature in task.texts}
    centre = {f: coverage(support) * support.balance[None] @ own / max(1, len(support)) for f, own in photos.items()}
    # An entity's caption holds the class name too, so the entities steady the name as more templates would.
    vectors = {feature: F.normalize(own.names + own.entities, dim=-1) for feature, own in task.texts.items()}
    names = in_logits(task, {feature: own - own.mean(0) for feature, own in vectors.items()})
    liking, traits = names(centre)[0], TraitTerms(task, photos, centre)

    terms = torch.stack([names(photos), -liking.expand(len(support), -1), traits.logits], -1)
    name_trust, centring, trait_trust = _posterior_mean(terms, support)
    trait_trust = trait_trust * _beats_chance(traits.logits, support)
    if (shown := task.shown_to_vision_model()).any():  # a photo can refute the traits written from it, not confirm them
        unseen = terms.clone()
        unseen[shown, :, 2] = 0
        trait_trust = trait_trust.minimum(_posterior_mean(unseen, support)[2] * _beats_chance(unseen[..., 2], support))
    logits = terms @ torch.stack([name_trust, centring, trait_trust])

    named = TraitScorer({feature: name_trust * own for feature, own in names.weights.items()}, -centring * liking)
    state = trait_state(traits.scorer, traits.table["text"].tolist(), traits.owners, traits.amounts(trait_trust), named)
    return WordsHead(state), logits - logits.mean(1, keepdim=True)


def _posterior_mean(terms: Tensor, support: Support) -> Tensor:
    """The factors of the (photos, classes, 3) terms: the names' logits, their centring, and the traits' logits."""
    grid = list(itertools.product(NAME_TRUSTS, CENTRINGS, TRAIT_TRUSTS))
    readings = torch.tensor([(name, name * centring, trait) for name, centring, trait in grid])
    priors = torch.tensor(
        [NAME_TRUSTS[name] * CENTRINGS[centring] * TRAIT_TRUSTS[trait] for name, centring, trait in grid]
    )
    rows = torch.arange(0, len(support), 1 + len(support) * support.classes // JUDGING_CELLS)
    chances = (terms[rows] @ readings.T).log_softmax(1)[torch.arange(len(rows)), support.labels[rows]]
    return (priors.log() + TEMPERING * support.worth[rows] @ chances).softmax(0) @ readings


def _beats_chance(logits: Tensor, support: Support) -> Tensor:
    """From 0 to 1: whether the logits favour the photos' own classes more than they would under shuffled labels.

    The likelihood cannot refute weak logits from a few photos, even if they point the wrong way. This test can.
    """
    shown = support.counts > 0
    if shown.sum() < 2:
        return torch.tensor(1.0)
    logits = logits - logits[:, shown].mean(1, keepdim=True)
    own = logits[torch.arange(len(support)), support.labels] @ support.worth
    error = (logits[:, shown].square().mean(1) @ (support.worth.square() / support.shares)).sqrt()
    if not error:
        return torch.tensor(1.0)
    return ((own / error - CHANCE[0]) / (CHANCE[1] - CHANCE[0])).clamp(0, 1)
