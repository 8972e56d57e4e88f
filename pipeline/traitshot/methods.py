"""Every method behind one call. `fit`, the benchmark and the stages all take the steps in this order."""

from traitshot.bct.cache import BCTHead, tune_cache
from traitshot.bct.contrastive import train_mpg
from traitshot.config import Settings
from traitshot.encoders.encoder import Encoder
from traitshot.heads.base import Head
from traitshot.heads.baselines import BASELINES
from traitshot.heads.calibration import Calibration, calibrate
from traitshot.heads.fusion.head import FusionHead, fusion
from traitshot.support import Support
from traitshot.traits.properties import Selection, select
from traitshot.traits.summary import Traits, class_texts

HEAD_TYPES: dict[str, type[Head]] = {"fusion": FusionHead, "bct": BCTHead} | {
    name: baseline.head for name, baseline in BASELINES.items()
}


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
        if method == "fusion":
            return fusion(support.without("patches"), texts, settings.fusion)
        return BASELINES[method].fit(support.without("patches"), texts)

    def calibrate(self, method: str, head: Head, support: Support) -> Calibration:
        """Each fold selects its own properties, so a held-out photo has had no say in anything."""
        return calibrate(head, lambda part: self.fit(method, part), support)
