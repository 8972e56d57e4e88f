"""The Python interface."""

import os
from collections.abc import Mapping, Sequence, Sized
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from traitshot.config.fields import NO_FILE, miss_rate
from traitshot.config.project import with_projects
from traitshot.config.reading import make_settings
from traitshot.config.settings import NOT_RECORDED, Settings
from traitshot.core.errors import TraitshotError
from traitshot.data.checks import check_images
from traitshot.data.images import SUFFIXES
from traitshot.data.index import index_data, screen
from traitshot.data.merging import index_sources, unlabelled_photos
from traitshot.data.reader import DataReader
from traitshot.data.sources import Sources
from traitshot.encoders.extraction import Reader
from traitshot.encoders.inputs import usual_name
from traitshot.encoders.runtime import Runtime
from traitshot.evaluation.saved_model import evaluate_model, share_right
from traitshot.explanation.explaining import explain_one
from traitshot.explanation.result import Explanation
from traitshot.model.fitting import fit_model
from traitshot.model.labels import decoded, for_labels, label_array, label_order, label_sets, labelled
from traitshot.model.locating import COLUMNS, locate
from traitshot.model.model import Model
from traitshot.model.piles import with_piles_found
from traitshot.model.pool import Pool
from traitshot.model.prediction import NOTHING_TO_REJECT, predict, prediction_table, unknown_threshold

DEFAULTS = Settings()
Location = str | os.PathLike[str]


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """An image classifier from a few photos per class, with scikit-learn's conventions.

    Images are paths, PIL images or arrays. The parameters mean what they do in `params.yaml`; `llm` is
    `llm.model`, and `settings` takes any other, as in `{"bct.mpg.epochs": 10}`. With `reject_unknown`,
    `predict` gives None for a photo of no known class. `miss_at_most={"defective": 0.05}` sets that class's threshold.
    With `multi_label`, `y` is an indicator matrix or a list of labels for each image, and `estimate_` is a mean AUROC.

    After `fit`: `classes_`; `estimate_`, the accuracy in percent on held-out photos, or None if there were
    too few; and `skipped_`, the table of unusable images with their reasons.
    """

    def __init__(
        self,
        method: str = DEFAULTS.method,
        *,
        shots: int | str = "all",
        seed: int = DEFAULTS.seed,
        backbone: str = DEFAULTS.backbone,
        extra_encoders: Sequence[str] = DEFAULTS.extra_encoders,
        descriptions: Location | None = None,
        llm: str | None = None,
        class_names: Location | None = None,
        device: str = DEFAULTS.device,
        executor: str = DEFAULTS.executor,
        reject_unknown: bool = False,
        miss_at_most: Mapping[Any, float | str] | str | None = None,
        multi_label: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.shots = shots
        self.seed = seed
        self.backbone = backbone
        self.extra_encoders = extra_encoders
        self.descriptions = descriptions
        self.llm = llm
        self.class_names = class_names
        self.device = device
        self.executor = executor
        self.reject_unknown = reject_unknown
        self.miss_at_most = miss_at_most
        self.multi_label = multi_label
        self.settings = settings

    def fit(self, X: Any = None, y: Any = None, *, groups: Any = None, unlabelled: Any = None) -> Self:
        """Learn from images `X` with labels `y`, or from the data set at the path `X`, or from several in a list.

        A project of `teach` brings its traits, its pile and its settings, which replace parameters at their defaults.
        `unlabelled` is more images, or paths of folders or tables. With `descriptions`, they and `X` are optional.
        `groups` has a value for each image, which related ones share, or is the name of a column of the data's table.
        """
        data, of_project = with_projects(_data_paths(X) if y is None else [])
        settings = self._settings(of_project).anchored()
        if y is None and groups is not None:
            if not isinstance(groups, str):
                raise TraitshotError("With the path of a data set, `groups` is the name of a column of its table.")
            settings = settings.model_copy(update={"group_column": groups})
        if self.method == "student":
            raise TraitshotError("A student learns from a teacher. Fit the teacher, and run `traitshot distil` again.")
        if settings.llm.model and settings.llm.api_base == NOT_RECORDED:
            raise TraitshotError('A model does not record its LLM\'s server. Set `settings["llm.api_base"]` again.')
        unlabelled = settings.unlabelled if unlabelled is None else unlabelled
        if isinstance(unlabelled, Sized) and not len(unlabelled):
            unlabelled = None
        if settings.multi_label and self.reject_unknown:
            raise TraitshotError(NOTHING_TO_REJECT)
        typed: dict[str, Any] = {}
        is_matrix = False
        read: Reader
        if y is None:
            words_only = not data or unlabelled is not None
            index, read = index_sources(data, settings, require_labels=not words_only, lazily=True)
            index = replace(index, images=with_piles_found(index.images, read.root))
        else:
            sources = Sources(X, folders=False)
            if settings.multi_label:
                table, typed, is_matrix = label_sets(sources.paths, y, groups)
            else:
                table, typed = decoded(*labelled(sources.paths, y, groups), settings)
            settings = for_labels(settings, typed, is_matrix)
            index, read = screen(table, sources.read, lazily=True), sources.read
        pool, columns = None if unlabelled is None else _pool(unlabelled, settings), list(typed) if is_matrix else []
        model = fit_model(index.images, read, settings, pool, labels=columns, marks=index.marks)
        model.manifest.order = list(map(model.labels.index, columns))
        for entry in model.manifest.classes:
            text, entry.label = str(entry.label), typed.get(str(entry.label), entry.label)
            entry.stands_for = "" if text == str(entry.label) else text
        self.skipped_ = index.skipped
        return self._holding(model)

    def predict(self, X: Any) -> np.ndarray:
        """A label for each image. An unreadable one gets None, and `predict_table` gives the reason.

        With `multi_label`, an indicator matrix of (images, classes) in the order of `classes_`.
        """
        sources = self._sources(X)
        threshold = unknown_threshold(self._model) if self.reject_unknown else -np.inf
        if self._model.multi_label:
            probabilities = self._probabilities(sources)
            chosen = self._model.manifest.calibration.chosen(torch.tensor(probabilities)).numpy()[:, self._order()]
            unread = np.isnan(probabilities)
            return np.where(unread, np.array(None), chosen.astype(int)) if unread.any() else chosen.astype(int)
        predictions = predict(self._model, sources.paths, sources.read, self._runtime())
        labels, answered = self._labels()[predictions.classes[:, 0]], predictions.familiarity >= threshold
        return labels if answered.all() else np.where(answered, labels.astype(object), np.array(None))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, (images, classes) in the order of `classes_`. NaN for an unreadable image."""
        return self._probabilities(self._sources(X))[:, self._order()]

    def predict_table(self, X: Any, top: int = 1) -> pd.DataFrame:
        """The table that `traitshot predict` writes."""
        sources = self._sources(X)
        return prediction_table(self._model, sources.paths, sources.read, self._runtime(), top, self.reject_unknown)

    def locate(self, X: Any) -> pd.DataFrame:
        """The table that `traitshot locate` writes: a row for each detail that is found."""
        sources = self._sources(X)
        return locate(self._model, sources.paths, sources.read, self._runtime())[COLUMNS]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of right predictions, from 0 to 1, on images with labels or on the data set at the path `X`.

        Unreadable photos and photos that the model was fitted on do not count, unless there are no others.
        With `multi_label`, a prediction is right if it has exactly the image's labels.
        """
        if y is None:
            settings = self._settings().model_copy(update={"multi_label": self._model.multi_label})
            (data,) = _data_paths(X)
            images = index_data(data, settings, for_fitting=False).images
            return evaluate_model(self._model, images, DataReader(data), self._runtime()).metrics["accuracy"] / 100
        sources = self._sources(X, folders=False)
        if not sources.paths:
            raise TraitshotError("There are no images to score. Give at least one.")
        several = self._model.multi_label
        table, typed = label_sets(sources.paths, y, None, self.classes_)[:2] if several else labelled(sources.paths, y)
        table = table.join(pd.DataFrame(check_images(sources.paths, sources.read)))
        table["weight"] = 1.0 if sample_weight is None else np.asarray(sample_weight)
        table = table[(table["problem"] == "") & (several | (table["label"] != ""))]
        if table.empty:
            raise TraitshotError("No labelled image among these can be read. `predict_table` gives the reasons.")
        spelling = {entry.label: str(entry.label) for entry in self._model.manifest.classes}  # 1.0 is the label 1
        table["label"] = [spelling.get(typed.get(text, ""), text) for text in table["label"]]
        return share_right(self._model, table, sources.read, self._runtime())

    def explain(self, image: Any, label: Any = None) -> Explanation:
        """Why one image gets its label. Print the result, or `save` it as a picture.

        With `multi_label`, why it has or lacks the class `label`, which is the likeliest unless you name another.
        """
        text = None if label is None else str(label)
        return explain_one(self._model, self._sources(image), self._runtime(), self.reject_unknown, text)

    def save(self, folder: Location) -> None:
        self._model.save(Path(folder).expanduser())

    @classmethod
    def load(
        cls,
        folder: Location,
        *,
        device: str = DEFAULTS.device,
        executor: str = DEFAULTS.executor,
        reject_unknown: bool = False,
    ) -> Self:
        """A fitted classifier from a folder that `save`, `traitshot fit` or the pipeline wrote."""
        model = Model.load(Path(folder).expanduser())
        backbone, *extras = (own.name for n, own in enumerate(model.manifest.encoders) if own.input == usual_name(n))
        settings = {
            key: value for key, value in deepcopy(model.manifest.settings).items() if value != NO_FILE.as_posix()
        }
        classifier = cls(
            model.manifest.method,
            descriptions=settings.pop("descriptions", None),
            llm=settings.get("llm", {}).pop("model", None),
            class_names=settings.pop("class_names", None),
            shots=settings.pop("shots"),
            seed=settings.pop("seed"),
            backbone=backbone,
            extra_encoders=tuple(extras),
            device=device,
            executor=executor,
            reject_unknown=reject_unknown,
            miss_at_most=dict(map(miss_rate, settings.pop("miss_at_most", ()))) or None,
            multi_label=settings.pop("multi_label", False),
            settings=settings,
        )
        return classifier._holding(model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = self.multi_label
        return tags

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _holding(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = self._labels()[self._order()]
        estimate = model.manifest.calibration.estimate
        self.estimate_ = estimate.accuracy if estimate else None
        return self

    def _sources(self, images: Any, folders: bool = True) -> Sources:
        return Sources(images, folders=folders, decoder=self._model.extractor(self._runtime()).preprocessing.decoder)

    def _labels(self) -> np.ndarray:
        return label_array([entry.label for entry in self._model.manifest.classes])

    def _order(self) -> list[int]:
        return self._model.manifest.order or label_order(self._labels())

    def _probabilities(self, sources: Sources) -> np.ndarray:
        return predict(self._model, sources.paths, sources.read, self._runtime(), len(self.classes_)).by_class()

    def _settings(self, of_project: Mapping[str, Any] | None = None) -> Settings:
        named, usual, of_project = self.get_params(), FewShotClassifier().get_params(), of_project or {}
        named = {name: value for name, value in named.items() if name not in of_project or value != usual[name]}
        others, named["llm.model"] = named.pop("settings") or {}, named.pop("llm", None)
        del named["reject_unknown"]
        if isinstance(rates := self.miss_at_most, Mapping):
            named["miss_at_most"] = [f"{label}={rate}" for label, rate in rates.items()]
        return make_settings(of_project, named, others)

    def _runtime(self) -> Runtime:
        return Runtime.of(self._settings())


def _data_paths(X: Any) -> list[Path]:
    paths = [] if X is None else list(X) if isinstance(X, list | tuple) else [X]
    if not _are_data_sets(paths):
        raise TraitshotError("Images need labels: pass y, or give the path of a data set as X.")
    return [Path(path).expanduser() for path in paths]


def _are_data_sets(values: Sequence[Any]) -> bool:
    return all(isinstance(own, str | os.PathLike) and Path(own).suffix.lower() not in SUFFIXES for own in values)


def _pool(photos: Any, settings: Settings) -> tuple[pd.DataFrame, Reader] | Pool:
    if _are_data_sets(photos if isinstance(photos, list | tuple) else [photos]):
        return unlabelled_photos(_data_paths(photos), settings)
    sources = Sources(photos)
    return Pool.of(sources.paths, sources.read)
