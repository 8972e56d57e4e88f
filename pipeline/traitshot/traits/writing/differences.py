"""The second round: asking an LLM what tells each confused pair of classes apart."""

import pandas as pd
import torch
from torch.nn import functional as F

from traitshot.core.console import logger
from traitshot.core.errors import some
from traitshot.data.support import Support
from traitshot.llm.asking import ask_all
from traitshot.llm.client import full_name
from traitshot.llm.question import Question
from traitshot.llm.replies import mentions
from traitshot.traits.rows import PROPERTY, Row
from traitshot.traits.sources.describe import table_of
from traitshot.traits.sources.llm_traits import phrase_question
from traitshot.traits.writing.examples import Examples

PHRASES = 5


def difference_traits(examples: Examples, count: int) -> pd.DataFrame:
    """For `count` pairs of classes, the traits of each side that the pair's photos confirm."""
    settings, labels = examples.settings, examples.classes["label"].tolist()
    pairs = [(labels[one], labels[other]) for one, other in confused_pairs(examples.support, count)]
    sides = [side for pair in pairs for side in (pair, pair[::-1])]
    questions = [_question(examples, *side) for side in sides]
    replies = dict(zip(sides, ask_all(questions, settings.llm, settings.device), strict=True))

    parts = []
    for pair in pairs:
        traits = table_of(
            Row(label, PROPERTY, text, f"llm:{full_name(settings.llm.model)}, against {rival}")
            for label, rival in (pair, pair[::-1])
            for text in replies[label, rival]
            if not mentions(text, examples.name_of(rival))  # a text encoder reads "unlike a wolf" as "a wolf"
        )
        # The pair alone would confirm a trait that neither class has, for the one that lacks it less.
        parts.append(
            traits[examples.only(examples.photos["label"].isin(pair)).confirm(traits) & examples.confirm(traits)]
        )
    logger.info(
        f"Asked what tells these classes apart: {some(map(' / '.join, pairs), 3)}. "
        f"The photos confirm {sum(map(len, parts))} of {sum(map(len, replies.values()))} traits."
    )
    return pd.concat(parts)


def confused_pairs(support: Support, count: int) -> list[tuple[int, int]]:
    """The classes whose photos are most often nearer to the other's mean than to that of their own other photos.

    Among equally confused pairs, those with the nearest means come first.
    """
    embeddings = [value[:, 0].float() for name, value in support.features.items() if name.endswith("embedding")]
    photos = torch.cat([F.normalize(embedding) for embedding in embeddings], 1)
    means, sizes = support.class_means(photos), support.counts[support.labels, None]
    own_distance = (photos - means[support.labels]).norm(dim=1, keepdim=True) * sizes / (sizes - 1).clamp_min(1)
    mistaken = support.class_means(torch.cdist(photos, means) < own_distance)
    pairs = torch.combinations(support.counts.nonzero()[:, 0])
    pairs = pairs[torch.cdist(means, means)[*pairs.T].argsort(stable=True)]
    pairs = pairs[(mistaken + mistaken.T)[*pairs.T].argsort(descending=True, stable=True)]
    return [(one, other) for one, other in pairs[:count].tolist()]


def _question(examples: Examples, label: str, rival: str) -> Question[list[str]]:
    subject, name, other = f"what tells class {label!r} from {rival!r}", *map(examples.name_of, (label, rival))
    return phrase_question(subject, "differences", PHRASES, name=name, other=other, domain=examples.domain)
