"""Running the grid. Each image is encoded once, and each finished run is kept in the store."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.core.features import Features
from traitshot.core.resources import files_digest, source_digest
from traitshot.core.store import Store, key_of
from traitshot.data.merging import unlabelled_photos
from traitshot.data.reader import DataReader
from traitshot.data.sample_range import with_sample_range
from traitshot.data.splits import is_training, labels_in_use, query_set, support_set
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.shards import rebatched
from traitshot.evaluation.comparison import metrics_of, predict_with
from traitshot.methods.needs import needed_by
from traitshot.methods.registry import method_named, own_methods
from traitshot.model.fitting import encode_support, fit_head, task_of
from traitshot.model.pool import Pool
from traitshot.traits.classes import classes_of
from traitshot.traits.preparing import prepare_traits
from traitshot.traits.sources.ablation import descriptions_for
from traitshot.traits.summary import Traits
from traitshot.traits.texts import name_captions

PATHS = {"data", "class_names", "descriptions", "unlabelled"}
NOT_OF_A_RUN = {"shots", "seed", "method", "methods", "baselines", "sweep", "llm", "ecer", "executor"}


def run_grid(trials: Sequence["Trial"]) -> Iterator[dict[str, Any]]:
    """One row for each data set, method, shot count and seed, with its pool's size as `unlabelled`."""
    names = [trial.data.resolve().name for trial in trials]
    if len(set(names)) < len(names):
        names = [str(trial.data) for trial in trials]
    for name, trial in zip(names, trials, strict=True):
        yield from _rows_of(name, trial)
        trial.forget_queries()


def _rows_of(name: str, trial: "Trial") -> Iterator[dict[str, Any]]:
    for count, seed in product(sorted(set(trial.settings.sweep.shots)), dict.fromkeys(trial.settings.sweep.seeds)):
        results = trial.run(count, seed)
        accuracies = ", ".join(
            f"{method}{f' with {pool} unlabelled photos' if pool else ''} {metrics['accuracy']:.1f}"
            for (method, pool), metrics in results.items()
        )
        logger.info(f"{name}, {count}-shot, seed {seed}: {accuracies}")
        for (method, pool), metrics in results.items():
            yield {"data": name, "method": method, "shots": count, "seed": seed, "unlabelled": pool, **metrics}


class Trial:
    """One data set, with what all its runs share. Data with too few photos for `settings.sweep` is refused at once.

    A method that reads unlabelled photos runs again with a pool: `settings.unlabelled`, or else `pool_per_class` of
    the training photos, without their labels.
    """

    def __init__(
        self,
        data: Path,
        images: pd.DataFrame,
        settings: Settings,
        pool_per_class: int = 0,
        descriptions: pd.DataFrame | None = None,
    ) -> None:
        if settings.multi_label:
            raise TraitshotError("A benchmark or sweep needs one label a photo. Leave out multi_label.")
        methods = settings.all_methods
        if (pool_per_class or settings.unlabelled) and not any(method_named(own).reads_unlabelled for own in methods):
            raise TraitshotError(f"None of {some(methods)} can learn from unlabelled photos. Add fusion to them.")
        self.data, self.images, self.descriptions = data, images, descriptions
        self.read, self.methods = DataReader(data), methods
        self.needs = needed_by(with_sample_range(settings, images, self.read), *methods)
        self.settings, self.extractor = self.needs.settings, Extractor.of(self.needs.settings, self.needs.inputs)
        try:
            support_set(self.images, max(settings.sweep.shots), seed=0)
        except TraitshotError as error:
            raise TraitshotError(f"{data}: {error}") from None
        needs_photos = any(method_named(name).needs_photos for name in methods)
        self.classes = classes_of(labels_in_use(self.images), settings, needs_photos)
        self.queries = query_set(self.images)
        if self.queries.empty:
            raise TraitshotError(f"{data} has no photos to evaluate on. Add some to {some(self.classes['label'])}.")
        self.pool_per_class = pool_per_class
        self.given = Pool(*unlabelled_photos([settings.unlabelled], settings)) if settings.unlabelled else None

    def run(self, shots: int, seed: int) -> dict[tuple[str, int], dict[str, float]]:
        """The metrics by the method and its pool's size."""
        store, photos = Store("benchmark"), support_set(self.images, shots, seed)
        pool = self._pool(photos)
        runs = [(method, 0) for method in self.methods]
        if size := len(pool.photos):
            runs += [(method, size) for method in self.methods if method_named(method).reads_unlabelled]
        keys = {run: key_of(self._setup, run[0], shots, seed, pool.photos["digest"][: run[1]].tolist()) for run in runs}
        stored = {run: store.get(key) for run, key in keys.items()}
        if missing := [run for run, entry in stored.items() if entry is None]:
            support = encode_support(photos, self.read, self.classes, self.needs)
            settings = self.settings.model_copy(update={"seed": seed})
            task = task_of(support, self._traits, settings, pixel_hashes=photos["picture"])
            for run in missing:
                method, pooled = run
                head = fit_head(
                    method, replace(task, unlabelled=pool.encode(Extractor.of(settings)) if pooled else None)
                )
                predictions = predict_with({method: head}, self._query_features, self.classes["label"], settings)
                stored[run] = entry = json.dumps(metrics_of(predictions[method], self.queries["label"])).encode()
                store.put(keys[run], entry)
        return {run: json.loads(entry) for run, entry in stored.items() if entry}

    def _pool(self, support: pd.DataFrame) -> Pool:
        """It holds no copy of a support photo, and no relative of a query, test or validation photo."""
        held_out = pd.concat([self.queries, self.images[~is_training(self.images)]])
        if self.given:
            return self.given.beside(self.images, self.read, held_out).without(support)
        rest = Pool(self.images[~self.images["group"].isin(held_out["group"])], self.read).without(support).photos
        return Pool(rest.groupby("label").head(self.pool_per_class).drop(columns="label"), self.read)

    def forget_queries(self) -> None:
        self.__dict__.pop("_query_features", None)

    @cached_property
    def _traits(self) -> Traits:
        descriptions = descriptions_for(self.classes, self.settings) if self.descriptions is None else self.descriptions
        return prepare_traits(self.classes, descriptions, self.settings, self.needs.bank)

    @cached_property
    def _query_features(self) -> list[Features]:
        paths = self.queries["path"].tolist()
        return list(rebatched(self.extractor.features(paths, self.read)))

    @cached_property
    def _setup(self) -> str:
        """Everything besides the method, shots and seed that decides a result."""
        tables = (self.images.drop(columns="path"), name_captions(self.classes), self._traits.descriptions)
        return key_of(
            source_digest(),
            [table.to_numpy().tolist() for table in tables],
            [encoder.image_key for encoder in self.extractor.encoders],
            str(self.extractor.backbone.runtime.device),
            files_digest(self.settings.ecer.model.glob("*")),
            [
                files_digest([own]) if isinstance(own, Path) else own.dist and own.dist.version
                for own in own_methods().values()
            ],
            self.settings.model_dump(mode="json", exclude=PATHS | NOT_OF_A_RUN),
        )
