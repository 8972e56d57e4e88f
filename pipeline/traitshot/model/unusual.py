"""A model from good photos alone, which says how unusual a photo is."""

from pathlib import PurePath

import pandas as pd
from torch.nn import functional as F

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.core.features import gathered
from traitshot.data.classes import readable
from traitshot.data.lazy_checks import with_pixel_hashes
from traitshot.data.support import support_of
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS, thumbnails
from traitshot.encoders.extraction import Extractor, Reader
from traitshot.encoders.inputs import BACKBONE, Input
from traitshot.encoders.record import records_of
from traitshot.methods.patch_head import UnusualHead
from traitshot.model.calibration import Calibration
from traitshot.model.details import NO_MARKS, sides_of, tiler_for
from traitshot.model.evidence import Evidence
from traitshot.model.model import UNUSUAL, ClassEntry, Manifest, Model, recorded_group
from traitshot.patches.learning import Learned, Photos, learn_from_good

FEWEST_GOOD = 3


def has_only_good(photos: pd.DataFrame, settings: Settings) -> bool:
    """Whether there is one class, and nothing asks for what needs more."""
    asked = settings.multi_label or settings.descriptions or settings.llm.model or settings.method != "fusion"
    return photos["label"].nunique() == 1 and bool(settings.patches.encoder) and not asked


def learn_unusual(photos: pd.DataFrame, read: Reader, settings: Settings) -> Learned:
    label, paths = photos["label"].iloc[0], photos["path"].tolist()
    if len(photos) < FEWEST_GOOD or label == UNUSUAL or settings.miss_at_most or not has_only_good(photos, settings):
        raise TraitshotError(
            f"There is only the class {label!r}. A classifier needs two or more. A model of what is {UNUSUAL} needs "
            f"{FEWEST_GOOD} or more good photos under another name than that, the method fusion, and no words or "
            "miss_at_most."
        )
    tiler = tiler_for(_on_patch_encoder(settings), sides_of(paths, read), NO_MARKS)
    return learn_from_good(tiler, Photos(paths, read, support_of({}, photos, [label])))


def unusual_model(learned: Learned, photos: pd.DataFrame, read: Reader, settings: Settings) -> Model:
    label, paths, detector = photos["label"].iloc[0], photos["path"].tolist(), learned.detector
    settings = _on_patch_encoder(settings)
    extractor = Extractor.of(settings, {BACKBONE: Input(settings.backbone, ("embedding",))})
    embeddings = gathered(extractor.features(paths, read), len(paths))["embedding"][:, 0]
    thumbnails(photos := with_pixel_hashes(photos, read), read)
    files = [(row["picture"][:PIXEL_HASH_DIGITS], PurePath(row["path"]).name) for row in photos.to_dict("records")]
    manifest = Manifest(
        method=settings.method,
        head_class=UnusualHead.__name__,
        encoders=records_of(extractor),
        calibration=Calibration(),
        groups=sorted({recorded_group(name) for name in photos["given_group"] if name}),
        settings=settings.recorded(),
        classes=[
            ClassEntry(label=label, name=readable(label), traits=[], photos=files),
            ClassEntry(label=UNUSUAL, name=UNUSUAL, traits=[], photos=[]),
        ],
        detector=detector.record,
    )
    prototypes = F.pad(F.normalize(embeddings.float().mean(0, keepdim=True)), (0, 0, 0, 1))
    return Model(manifest, UnusualHead({}), Evidence(prototypes, embeddings, embeddings[:0].clone()), detector)


def _on_patch_encoder(settings: Settings) -> Settings:
    """Such a model needs no other encoder."""
    return settings.model_copy(update={"backbone": settings.patches.encoder, "extra_encoders": ()})
