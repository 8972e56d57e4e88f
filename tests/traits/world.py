"""Features and words made of known parts: every part is one axis, and a photo shows the parts of its class."""

import pandas as pd
import torch
from torch.nn import functional as F

from traitshot.config.reading import make_settings
from traitshot.config.settings import TraitSettings
from traitshot.data.support import Support
from traitshot.methods.task import Task
from traitshot.traits.clusters import cluster_properties
from traitshot.traits.entities import select_entities
from traitshot.traits.rows import PROPERTY, Row
from traitshot.traits.sources.describe import table_of
from traitshot.traits.summary import Traits, class_texts
from traitshot.traits.texts import TextEmbeddings, name_captions

PARTS = {
    "bee": ["stripes", "wings", "a sting"],
    "cat": ["whiskers", "paws", "fur"],
    "eel": ["fins", "gills", "slime"],
    "owl": ["feathers", "a beak", "talons"],
    "van": ["wheels", "doors", "lamps"],
    "yew": ["needles", "bark", "berries"],
}
SWAPPED = dict(zip(PARTS, [*list(PARTS.values())[1:], PARTS["bee"]], strict=True))
AXES = dict(zip((part for parts in PARTS.values() for part in parts), torch.eye(64), strict=False))
CLASSES = pd.DataFrame({"label": list(PARTS), "name": list(PARTS), "dataset": ""})
FEATURES = ("embedding", "extra1.embedding")


def photos(counts, seed=0):
    labels = torch.arange(len(PARTS)).repeat_interleave(torch.tensor(counts))
    centres = torch.stack([sum(AXES[part] for part in parts) for parts in PARTS.values()])[labels, None]
    noise = torch.randn(2, *centres.shape, generator=torch.Generator().manual_seed(seed))
    features = {name: F.normalize(centres + 0.7 * own + 3, dim=-1) for name, own in zip(FEATURES, noise, strict=True)}
    return Support(features, labels, ways=len(PARTS))


QUERIES = photos([100] * len(PARTS), seed=1)


def task(counts, words=PARTS, more=(), **settings):
    """The names say nothing. `more` has further rows, as (label, text, weight, pinned)."""
    rows = [(label, text, 1.0, False) for label, texts in words.items() for text in texts]
    table = table_of(Row(label, PROPERTY, text, "file", *rest) for label, text, *rest in [*rows, *more])
    vectors = AXES | dict.fromkeys(name_captions(CLASSES)["caption"], torch.eye(64)[-1])
    reader = TextEmbeddings(list(vectors), torch.stack(list(vectors.values())))
    entities = select_entities(table, None, CLASSES, 1)
    clusters = cluster_properties(table, reader, len(PARTS), TraitSettings(clusters="none"))
    traits = Traits(CLASSES, table, dict.fromkeys(FEATURES, reader), clusters, entities)
    return Task(photos(counts), class_texts(traits), make_settings(settings), traits)


def answers(head):
    return head.scores(QUERIES.plain(slice(None))).argmax(1)


def recalls(head):
    return QUERIES.class_means(answers(head) == QUERIES.labels)
