"""The classes whose photos speak against the traits that were written for them."""

import torch

from traitshot.data.support import Support
from traitshot.traits.rows import own_traits
from traitshot.traits.scoring import TraitScorer, phrase_vectors
from traitshot.traits.summary import Traits

# In standard deviations over the photos: (the limit with very many photos, what chance moves it by at one shot).
ORDINARY = (0.5, -0.5)
CLEAR_LEAD = (0.5, 1.5)


def contradicted(traits: Traits, support: Support) -> list[str]:
    """The labels whose photos show their traits no more than most photos do, while another class's clearly do."""
    table, shown = own_traits(traits.descriptions, traits.classes), support.counts > 0
    vectors = phrase_vectors(table["text"], traits.embeddings, support)
    if table.empty or not vectors or shown.sum() < 2:
        return []
    phrases, owners = (
        TraitScorer.standardised(vectors, support),
        Support({}, torch.tensor(table["owner"].tolist()), ways=support.classes),
    )
    words = TraitScorer(
        {f: owners.class_means(own) for f, own in phrases.weights.items()}, owners.class_means(phrases.bias)
    )
    scores = words({feature: support.features[feature][:, 0] for feature in vectors})
    scores = scores - scores.mean(1, keepdim=True)
    means = support.class_means(scores / scores.std(0).clamp_min(1e-6))  # (the photos' class, the words' class)
    own, chance = means.diag(), support.counts.clamp_min(1).rsqrt()
    lead = means[shown].amax(0) - own
    flagged = (own < ORDINARY[0] + ORDINARY[1] * chance) & (lead > CLEAR_LEAD[0] + CLEAR_LEAD[1] * chance)
    return traits.classes["label"][(flagged & shown & (owners.counts > 0)).numpy()].tolist()
