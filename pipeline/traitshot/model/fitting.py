"""The one sequence from photos to a model. `fit`, the benchmark and the stages differ only in what they keep."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import compress
from pathlib import PurePath

import pandas as pd
import torch

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.features import Features, gathered
from traitshot.data.checks import checking_meanwhile
from traitshot.data.lazy_checks import unhashed, with_pixel_hashes
from traitshot.data.sample_range import with_sample_range
from traitshot.data.splits import is_training, labels_in_use, support_set
from traitshot.data.support import Support, support_of
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS, thumbnails
from traitshot.encoders.extraction import Extractor, Reader
from traitshot.encoders.record import records_of
from traitshot.methods.head import Head
from traitshot.methods.needs import Needs, narrowed, needed_by, require_multi_label_methods
from traitshot.methods.registry import head_name, method_named
from traitshot.methods.task import Task
from traitshot.model.calibrating import calibrate
from traitshot.model.details import NO_MARKS, learn_details, with_details
from traitshot.model.evidence import Evidence
from traitshot.model.held_out import prototypes_of
from traitshot.model.model import UNUSUAL, ClassEntry, Manifest, Model, recorded_group
from traitshot.model.multi_label import calibrate_labels, require_label_sets
from traitshot.model.operating_point import promised_rates, require_photos
from traitshot.model.piles import Pile, is_suggested, pile_of
from traitshot.model.pool import Pool, require_pool_reader
from traitshot.model.unusual import has_only_good, learn_unusual, unusual_model
from traitshot.model.wording import judge_words
from traitshot.traits.classes import classes_of
from traitshot.traits.preparing import prepare_traits
from traitshot.traits.scripts import require_readable
from traitshot.traits.sources.ablation import descriptions_for
from traitshot.traits.summary import Traits, class_texts


def fit_model(
    images: pd.DataFrame,
    read: Reader,
    settings: Settings,
    unlabelled: tuple[pd.DataFrame, Reader] | Pool | None = None,
    check_labels: Callable[[list[str]], None] | None = None,
    labels: Iterable[str] = (),
    marks: pd.DataFrame = NO_MARKS,
) -> Model:
    """Fit `settings.method` on the training photos of an index, which may have none, and on a `Pool` of others.

    A test split is never touched, and no relative of a photo in it joins the pool. `check_labels` may refuse the
    classes before anything is encoded. `labels` are classes even if no photo has them. `marks` are the index's.
    """
    require_multi_label_methods(settings, settings.method)
    if unlabelled is not None:
        require_pool_reader(settings)
    photos = images if images.empty else support_set(images, settings.shots, settings.seed, hold_out=False)
    settings = with_sample_range(settings, images, read)
    if unlabelled is None and has_only_good(photos, settings):
        if check_labels:
            check_labels([photos["label"].iloc[0], UNUSUAL])
        return unusual_model(learn_unusual(photos, read, settings), photos, read, settings)
    needs, method = needed_by(settings, settings.method), method_named(settings.method)
    if settings.multi_label:
        require_label_sets(photos)
    classes = classes_of([*labels_in_use(photos), *labels], settings, method.needs_photos)
    if check_labels:
        check_labels(classes["label"].tolist())
    _require_photos_for_rates(photos, classes["label"].tolist(), settings)
    with checking_meanwhile(unhashed(photos), read):  # loading the encoders leaves cores idle
        traits = prepare_traits(classes, descriptions_for(classes, settings), needs.settings, needs.bank)
        require_readable(classes, traits.descriptions, labels_in_use(photos), Extractor.of(needs.settings).encoders)
        support = encode_support(photos, read, classes, needs)
    photos, features, pooled = with_pixel_hashes(photos, read), None, None
    if unlabelled is not None:
        held_out = with_pixel_hashes(images[~is_training(images)], read)
        pool = Pool(*unlabelled).beside(images, read, held_out).without(photos)
        features, pooled = encode_pool(pool, needs), pool.photos
    task = with_relatives(task_of(support, traits, settings, features, photos["picture"]), photos, pooled)
    thumbnails(photos, read)  # for explanations
    head, pile = fit_head(settings.method, task), pile_of(photos, settings)
    model = finish_model(head, task, photos, pile, () if pooled is None else pooled["picture"])
    learned = learn_details(task, photos, read, marks, lambda: model.manifest.calibration.estimate)
    return with_details(model, task, photos, learned)


def encode_support(photos: pd.DataFrame, read: Reader, classes: pd.DataFrame, needs: Needs) -> Support:
    extractor = Extractor.of(needs.settings, needs.inputs)
    if photos.empty:
        features = extractor.zeros(0, 1)
    else:
        batches = extractor.features(photos["path"].tolist(), read, needs.settings.views)
        features = gathered(batches, len(photos))
    return support_of(features, photos, classes["label"])


def encode_pool(pool: Pool, needs: Needs) -> Features | None:
    if pool.photos.empty:
        logger.info("No unlabelled photo is left once the labelled and the test photos are set aside.")
    return pool.encode(Extractor.of(needs.settings))


def task_of(
    support: Support,
    traits: Traits,
    settings: Settings,
    unlabelled: Features | None = None,
    pixel_hashes: Iterable[str] = (),
) -> Task:
    return Task(support, class_texts(traits), settings, traits, unlabelled, tuple(pixel_hashes))


def with_relatives(task: Task, photos: pd.DataFrame, pool: pd.DataFrame | None) -> Task:
    """The task, knowing which photos of its pool are in the group of a support photo."""
    if pool is None or not (related := pool["group"].isin(photos["group"])).any():
        return task
    return replace(task, pool_related=torch.tensor(related.tolist()))


def fit_head(method: str, task: Task) -> Head:
    return method_named(method).fit(narrowed(task, method))


def finish_model(
    head: Head, task: Task, photos: pd.DataFrame, pile: Pile | None = None, pooled: Iterable[str] = ()
) -> Model:
    """Calibrate the head of `task.settings.method`, and add its evidence.

    `photos` has the support set's rows, and `pooled` the pixel hashes of the unlabelled photos.
    """
    settings, needs = task.settings, needed_by(task.settings, task.settings.method)
    task = narrowed(task, settings.method)
    assert task.traits is not None
    classes, (shown, words) = task.traits.classes, judge_words(head, replace(task, support=task.support.pairs()))
    files = [(row["picture"][:PIXEL_HASH_DIGITS], PurePath(row["path"]).name) for row in photos.to_dict("records")]
    suggested = torch.tensor(is_suggested(photos).tolist(), dtype=torch.bool)
    fit, several = method_named(settings.method).fit_fold, task.support.multi_label
    manifest = Manifest(
        method=settings.method,
        head_class=head_name(head),
        encoders=records_of(Extractor.of(needs.settings, needs.inputs)),
        calibration=calibrate_labels(fit, task, suggested) if several else calibrate(head, fit, task, pile, suggested),
        words=words,
        unlabelled=len(task.unlabelled["embedding"]) if task.unlabelled else 0,
        pool=[pixel_hash[:PIXEL_HASH_DIGITS] for pixel_hash in pooled],
        groups=sorted({recorded_group(name) for name in photos["given_group"] if name}),
        settings=settings.recorded(),
        classes=[
            ClassEntry(label=label, name=name, traits=shown[label], photos=list(compress(files, own.tolist())))
            for label, name, own in zip(classes["label"], classes["name"], task.support.members.T, strict=True)
        ],
        support=files if several else [],
    )
    texts = [trait.text for entry in manifest.classes for trait in entry.traits]
    embeddings, read_as = task.support.features["embedding"][:, 0], task.traits.embeddings.get("embedding")
    vectors = read_as.of(texts) if read_as else torch.zeros(len(texts), embeddings.shape[1])  # a backbone without text
    return Model(manifest, head, Evidence(prototypes_of(head, task.support), embeddings, vectors.half()))


def _require_photos_for_rates(photos: pd.DataFrame, labels: list[str], settings: Settings) -> None:
    """Before anything is encoded."""
    counts = support_of({}, photos[~is_suggested(photos)], labels).group_counts
    for number, rate in promised_rates(settings.miss_rates, labels, settings.multi_label).items():
        require_photos(labels[number], rate, int(counts[number]))
