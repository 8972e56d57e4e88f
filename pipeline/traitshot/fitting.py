"""From indexed photos to a model, in one process."""

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.data.classes import class_table
from traitshot.data.splits import support_set
from traitshot.data.thumbnails import thumbnails
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.extraction import Extractor, Reader
from traitshot.encoders.features import gathered
from traitshot.methods import Learner, needed_by
from traitshot.model import Model
from traitshot.support import Support
from traitshot.traits.clusters import cluster_properties
from traitshot.traits.entities import select_entities
from traitshot.traits.sources.ablation import descriptions_for
from traitshot.traits.summary import Traits
from traitshot.traits.texts import embed_descriptions


def fit_model(images: pd.DataFrame, read: Reader, settings: Settings) -> Model:
    """Fit `settings.method` on the training photos of an index. A test split is never touched."""
    photos = support_set(images, settings.shots, settings.seed, hold_out=False)
    classes = class_table(photos["label"], settings.class_names)
    needed = needed_by(settings, settings.method)
    extractor = Extractor.of(needed)
    learner = Learner(prepare_traits(classes, extractor.backbone, settings), extractor.backbone, settings)
    support = encode_support(photos, read, extractor, needed.views, patches=settings.method == "bct")
    thumbnails(photos, read)  # for explanations
    selection = learner.select(support)
    return Model.assemble(learner.fit(settings.method, support, selection), learner, support, selection, photos)


def prepare_traits(classes: pd.DataFrame, backbone: Encoder, settings: Settings) -> Traits:
    descriptions = descriptions_for(classes, settings)
    embeddings = embed_descriptions(descriptions, classes, backbone)
    clusters = cluster_properties(descriptions, embeddings, len(classes), settings.traits.clusters)
    entities = select_entities(descriptions, embeddings, classes, settings.traits.top_k)
    return Traits(classes, descriptions, embeddings, clusters, entities)


def encode_support(photos: pd.DataFrame, read: Reader, extractor: Extractor, views: int, patches: bool) -> Support:
    batches = extractor.features(photos["path"].tolist(), read, views, patches=patches)
    return Support.of(gathered(batches, len(photos)), photos["label"])
