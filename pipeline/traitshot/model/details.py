"""When a fit also looks at small details: with marks, with a poor estimate, or with good photos alone."""

from collections.abc import Callable, Sequence

import pandas as pd
import torch

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError
from traitshot.data.marks import CORNERS, upright_shape
from traitshot.encoders.encoder import encoder_named
from traitshot.encoders.extraction import Extractor, Reader
from traitshot.encoders.runtime import Runtime
from traitshot.methods.needs import narrowed
from traitshot.methods.registry import method_named
from traitshot.methods.task import Task
from traitshot.model.blending import blended
from traitshot.model.calibration import Estimate
from traitshot.model.model import Model
from traitshot.model.piles import is_suggested
from traitshot.patches.learning import Learned, Photos, learn_from_labels, learn_from_marks
from traitshot.patches.scale import LEAST_SIDE, MOST_SIDE_UNMARKED, MOST_ZOOM, Scale, scale_for, sizes_of
from traitshot.patches.tiles import Tiler, patches_across

NO_MARKS = pd.DataFrame(columns=["path", "label", *CORNERS])
POOR = 0.8  # of the way from chance to no mistakes
FEWEST_PHOTOS, MOST_CLASSES = 8, 10  # for multiple-instance learning; the photos are of each class
MOST_SIDE_FROM_LABELS = 672
SMALL = 0.3  # a detail's side over its photo's


def learn_details(
    task: Task, photos: pd.DataFrame, read: Reader, marks: pd.DataFrame, estimate: Callable[[], Estimate | None]
) -> Learned | None:
    """A detector, if the support `photos` have marks, or if the `estimate` from seeing them whole is poor."""
    assert task.traits
    settings, support, labels = task.settings, task.support, task.traits.classes["label"].tolist()
    marks = marks[marks["path"].isin(photos["path"]) & marks["label"].isin(labels)]
    if settings.method != "fusion" or not settings.patches.encoder:
        if len(marks):
            logger.info("The marks were not used: only method=fusion reads them, with a patches.encoder.")
        return None
    files = Photos(photos["path"].tolist(), read, support)
    if len(marks):
        sides = sides_of(files.paths, read)
        marks = marks.assign(number=marks["label"].map(labels.index), side=marks["path"].map(sides))
        learned = learn_from_marks(tiler_for(settings, sides, marks), files, marks)
        learned.detector.record.small = bool((sizes_of(marks) / marks["side"]).median() < SMALL)
        return learned
    if support.classes > MOST_CLASSES or support.counts.min() < FEWEST_PHOTOS or support.group_counts.min() < 2:
        return None
    if not (whole := estimate()) or _errors(whole) < 1 - POOR:
        return None
    if (sides := sides_of(files.paths, read)).median() <= LEAST_SIDE / MOST_ZOOM:
        return None
    logger.info("The estimate is poor, so the fit also tries to find a small detail that tells the classes apart.")
    try:
        tiler = tiler_for(settings, sides, NO_MARKS, MOST_SIDE_FROM_LABELS)
    except TraitshotError as error:  # nothing was asked for that needs this encoder
        logger.info(f"It cannot: {error}")
        return None
    return learn_from_labels(tiler, files)


def with_details(model: Model, task: Task, photos: pd.DataFrame, learned: Learned | None) -> Model:
    """Marks are always used. A detector from labels alone must remove a third of the errors, and three at least."""
    if learned is None:
        return model
    record, suggested = learned.detector.record, torch.tensor(is_suggested(photos).tolist(), dtype=torch.bool)
    method = task.settings.method
    weights = (0.8, 0.3) if record.small else (0.2, 1.0)
    both = blended(model, method_named(method), narrowed(task, method), learned, suggested, weights)
    before, after = (own.manifest.calibration.estimate for own in (model, both))
    if record.marks or (before and after and _helps(before, after)):
        return both
    logger.info("That did not help, so the model sees each photo whole.")
    return model


def sides_of(paths: Sequence[str], read: Reader) -> pd.Series:
    """The root of each photo's area."""
    shapes = {path: upright_shape(read(path)) for path in paths}
    return pd.Series({path: (width * height) ** 0.5 for path, (width, height, _) in shapes.items()})


def tiler_for(settings: Settings, sides: pd.Series, marks: pd.DataFrame, most_side: int = MOST_SIDE_UNMARKED) -> Tiler:
    assert settings.patches.encoder
    encoder, zoom = encoder_named(settings.patches.encoder, Runtime.of(settings), None), settings.patches.zoom
    patch = encoder.spec.preprocessing.size / patches_across(encoder)
    scale = scale_for(sides, marks, patch, most_side) if zoom == "auto" else Scale(zoom=zoom)
    return Tiler(encoder, scale, Extractor.of(settings).preprocessing)


def _errors(estimate: Estimate) -> float:
    """From 0 for no mistakes to 1 for chance."""
    return (100 - estimate.accuracy) / (50 if estimate.multi_label else 100 - 100 / estimate.classes)


def _helps(before: Estimate, after: Estimate) -> bool:
    return _errors(after) <= 2 / 3 * _errors(before) and (after.accuracy - before.accuracy) * after.photos >= 300
