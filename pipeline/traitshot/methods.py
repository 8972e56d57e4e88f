"""Every method behind one call. `fit`, the benchmark and the stages all take the steps in this order."""

import math
from functools import partial

from traitshot.bct.cache import BCTHead, tune_cache
from traitshot.bct.contrastive import train_mpg
from traitshot.config.settings import Settings
from traitshot.ecer.head import ECERHead, ecer_head, model_needs
from traitshot.ecer.semantics import entity_vectors
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.towers.pixels import PIXELS
from traitshot.heads.base import Head
from traitshot.heads.baselines import BASELINES
from traitshot.heads.calibration import Calibration, calibrate
from traitshot.heads.fusion.head import FusionHead, fusion
from traitshot.support import FOLDS, Support
from traitshot.traits.properties import Selection, select
from traitshot.traits.rows import ENTITY
from traitshot.traits.summary import Traits, class_texts
from traitshot.traits.texts import embed_descriptions, name_vectors

HEAD_TYPES: dict[str, type[Head]] = {"fusion": FusionHead, "bct": BCTHead, "ecer": ECERHead} | {
    name: baseline.HEAD for name, baseline in BASELINES.items()
}
BACKBONE_ONLY = {"bct", "ecer", "zero_shot", "zero_shot_descriptions"}
PLAIN_VIEW_ONLY = {"fusion", "zero_shot", "zero_shot_descriptions"}


def needed_by(settings: Settings, *methods: str) -> Settings:
    """With only the encoders and the views that these methods read."""
    extras = () if BACKBONE_ONLY.issuperset(methods) else settings.extra_encoders
    if "ecer" in methods:
        extras = (*extras, f"{PIXELS}:{model_needs(settings.ecer.model).size}")
    views = 1 if PLAIN_VIEW_ONLY.issuperset(methods) else settings.views
    return settings.model_copy(update={"extra_encoders": extras, "views": views})


class Learner:
    """Fits any method on any support set of the same classes."""

    def __init__(self, traits: Traits, backbone: Encoder, settings: Settings) -> None:
        self.traits, self.backbone, self.settings = traits, backbone, settings

    def select(self, support: Support) -> Selection:
        traits = self.traits
        return select(support, traits.classes, traits.clusters, traits.embeddings, self.backbone, self.settings.traits)

    def fit(self, method: str, support: Support, selection: Selection | None = None) -> Head:
        settings, selection = self.settings, selection or self.select(support)
        classes, descriptions, embeddings, _, entities = self.traits
        texts = class_texts(classes, descriptions, embeddings, entities, selection)
        if method == "bct":
            device = self.backbone.runtime.device
            mpg, _ = train_mpg(support, selection, settings.bct.mpg, settings.seed, device)
            return tune_cache(support, texts.names, mpg, settings.bct.cache, settings.seed, device).trained
        if method == "ecer":
            clip = encoder_named(model_needs(settings.ecer.model).clip, self.backbone.runtime, False)
            own = embed_descriptions(descriptions[descriptions["kind"] == ENTITY], classes, clip)
            names, vectors = name_vectors(classes, own), entity_vectors(classes, entities, own)
            return ecer_head(settings.ecer.model, support, names, vectors)
        support = support.without("patches", PIXELS)
        return fusion(support, texts, settings.fusion) if method == "fusion" else BASELINES[method].fit(support, texts)

    def calibrate(self, method: str, head: Head, support: Support) -> Calibration:
        """Each fold selects its own properties, so a held-out photo has had no say in anything.

        The folds share out the MPG's epochs, which was measured to move the estimate by half a point.
        """
        settings = self.settings
        mpg = settings.bct.mpg.model_copy(update={"epochs": math.ceil(settings.bct.mpg.epochs / FOLDS)})
        brief = settings.model_copy(update={"bct": settings.bct.model_copy(update={"mpg": mpg})})
        return calibrate(head, partial(Learner(self.traits, self.backbone, brief).fit, method), support)
