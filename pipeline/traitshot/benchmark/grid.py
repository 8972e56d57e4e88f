"""Running the grid. Each image is encoded once, and each finished run is kept in the store."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from traitshot.comparison import verdicts_of
from traitshot.config.settings import Settings
from traitshot.core.console import say
from traitshot.core.errors import TraitshotError, some
from traitshot.core.resources import files_digest, source_digest
from traitshot.core.store import Store, key_of
from traitshot.data.classes import class_table
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import labels_in_use, query_set, support_set
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.features import Features
from traitshot.encoders.shards import rebatched
from traitshot.fitting import encode_support, prepare_traits
from traitshot.methods import Learner, needed_by
from traitshot.metrics import accuracy_metrics
from traitshot.traits.summary import Traits
from traitshot.traits.texts import name_captions

PATHS = {"data", "class_names", "descriptions"}
NOT_OF_A_RUN = {"shots", "seed", "method", "baselines", "llm", "ecer", "executor"}


def run_grid(
    datasets: Sequence[Path], shots: Sequence[int], seeds: Sequence[int], methods: Sequence[str], settings: Settings
) -> Iterator[dict[str, Any]]:
    """One row a run. Data that cannot give some shot count is refused before anything is encoded."""
    names = [path.resolve().name for path in datasets]
    if len(set(names)) < len(names):
        names = list(map(str, datasets))
    trials = [Trial(path, max(shots), methods, needed_by(settings, *methods)) for path in datasets]
    for (name, trial), count, seed in product(zip(names, trials, strict=True), shots, seeds):
        results = trial.run(count, seed)
        accuracies = ", ".join(f"{method} {metrics['accuracy']:.1f}" for method, metrics in results.items())
        say(f"{name}, {count}-shot, seed {seed}: {accuracies}")
        for method, metrics in results.items():
            yield {"data": name, "method": method, "shots": count, "seed": seed, **metrics}
        if (count, seed) == (shots[-1], seeds[-1]):
            trial.forget_queries()


class Trial:
    """One data set, with what all its runs share."""

    def __init__(self, data: Path, most_shots: int, methods: Sequence[str], settings: Settings) -> None:
        self.images, self.read = index_data(data).images, DataReader(data)
        self.methods, self.settings, self.extractor = methods, settings, Extractor.of(settings)
        try:
            support_set(self.images, most_shots, seed=0)
        except TraitshotError as error:
            raise TraitshotError(f"{data}: {error}") from None
        self.classes = class_table(labels_in_use(self.images), settings.class_names)
        self.queries = query_set(self.images)
        if self.queries.empty:
            raise TraitshotError(f"{data} has no photos to evaluate on. Add some to {some(self.classes['label'])}.")

    def run(self, shots: int, seed: int) -> dict[str, dict[str, float]]:
        store = Store("benchmark")
        keys = {method: key_of(self._setup, method, shots, seed) for method in self.methods}
        stored = {method: store.get(key) for method, key in keys.items()}
        if missing := [method for method, entry in stored.items() if entry is None]:
            settings = self.settings.model_copy(update={"seed": seed})
            learner = Learner(self._traits, self.extractor.backbone, settings)
            photos = support_set(self.images, shots, seed)
            support = encode_support(photos, self.read, self.extractor, settings.views, "bct" in missing)
            selection = learner.select(support)
            actual = pd.Index(self.classes["label"]).get_indexer(pd.Index(self.queries["label"]))
            for method in missing:
                verdicts = verdicts_of({method: learner.fit(method, support, selection)}, self._query_features)
                stored[method] = entry = json.dumps(accuracy_metrics(verdicts[method].classes, actual)).encode()
                store.put(keys[method], entry)
        return {method: json.loads(entry) for method, entry in stored.items() if entry}

    def forget_queries(self) -> None:
        self.__dict__.pop("_query_features", None)

    @cached_property
    def _traits(self) -> Traits:
        return prepare_traits(self.classes, self.extractor.backbone, self.settings)

    @cached_property
    def _query_features(self) -> list[Features]:
        paths = self.queries["path"].tolist()
        return list(rebatched(self.extractor.features(paths, self.read, patches="bct" in self.methods)))

    @cached_property
    def _setup(self) -> str:
        """Everything besides the method, shots and seed that decides a result."""
        tables = (self.images.drop(columns="path"), name_captions(self.classes), self._traits.descriptions)
        return key_of(
            source_digest(),
            [table.to_numpy().tolist() for table in tables],
            [encoder.key for encoder in self.extractor.encoders],
            str(self.extractor.backbone.runtime.device),
            files_digest(self.settings.ecer.model.glob("*")) if "ecer" in self.methods else "",
            self.settings.model_dump(mode="json", exclude=PATHS | NOT_OF_A_RUN),
        )
