"""Learning while the user labels.

One thread answers each label with a quick fit: the head alone, on a sample of the pile. Another, which gives way to
it, encodes the pile and makes the model that is saved, exactly as `fit` does.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pandas as pd
import torch
from torch import Tensor

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.features import Features
from traitshot.data.merging import index_sources
from traitshot.data.support import Support
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.runtime import Runtime
from traitshot.evaluation.suspects import suspects
from traitshot.labelling.suggestions import choose, rival_chances
from traitshot.methods.head import Head
from traitshot.methods.unlabelled.space import parts_of
from traitshot.model.calibration import Calibration
from traitshot.model.fitting import fit_head, fit_model, support_of, task_of
from traitshot.model.model import Model
from traitshot.teaching.finder import Finder
from traitshot.teaching.pile import Pile, Snapshot
from traitshot.teaching.project import Project, Tables
from traitshot.traits.classes import classes_of
from traitshot.traits.preparing import prepare_traits
from traitshot.traits.sources.ablation import descriptions_for
from traitshot.traits.summary import Traits

SUGGESTIONS = 60
PAUSE_SECONDS = 1.5  # after a label, before the model that is saved is begun
HEAD_START_SECONDS = 20  # for the encoding, so that a pile which the store has is whole before it is fitted on
NEEDS_CLASSES = "Label photos of two classes, and the guesses begin."

Version = tuple[int, int]
"""The tables' revision and the number of encoded photos."""


@dataclass(frozen=True)
class Guesses:
    """`probabilities`, as (photos, classes), are for the pile's first photos."""

    version: Version = (0, 0)
    labels: list[str] = field(default_factory=list)
    probabilities: Tensor | None = None
    calibration: Calibration = field(default_factory=Calibration)
    number: int = 0


class Learner:
    def __init__(self, project: Project, pile: Pile) -> None:
        self.project, self.pile = project, pile
        self.guesses, self.suggested, self.suspects = Guesses(), list[int](), dict[str, str]()
        self.finder = Finder(pile, Runtime.of(project.given))
        self.model: Model | None = None
        self.left_out: list[str] = []
        """The labelled photos that the fit could not use."""
        self.fitted: Version = (0, 0)
        self.problems: dict[str, str] = {}
        """Why a kind of work failed when it was last tried."""
        self._answered: Version = (0, 0)
        self._words: tuple[object, Traits] | None = None
        self._changed_at, self._fit_not_before = 0.0, time.monotonic() + HEAD_START_SECONDS
        self._stopping, self._wake, self._publishing = threading.Event(), threading.Event(), threading.Lock()
        self._cores = torch.get_num_threads()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._answer_labels, self._catch_up)]

    def __enter__(self) -> "Learner":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """The saved model gets the last labels."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        if self.pile.snapshot and self.fitted != self.version():
            self._attempt(self._fit)

    def version(self) -> Version:
        return self.project.tables().revision, self.pile.snapshot.count if self.pile.snapshot else 0

    def hear_of_change(self) -> None:
        self._changed_at = time.monotonic()
        self._wake.set()

    def current_model(self) -> Model:
        """The saved model, once it has every label that was given before this call."""
        revision = self.version()[0]
        while self.fitted[0] < revision and "_encode" not in self.problems and not self._stopping.wait(0.1):
            self._changed_at = self._fit_not_before = 0.0
        if self.problems or self.model is None:
            raise TraitshotError(next(iter(self.problems.values()), NEEDS_CLASSES))
        return self.model

    def _answer_labels(self) -> None:
        torch.set_num_threads(self._cores)
        while not self._stopping.is_set():
            self._wake.wait(0.2)
            self._wake.clear()
            self._attempt(self._answer)

    def _catch_up(self) -> None:
        torch.set_num_threads(self._cores)
        if sys.platform == "linux":  # where each thread has a priority of its own
            os.nice(5)
        while not self._stopping.is_set():
            if encoding := not self.pile.is_done and "_encode" not in self.problems:
                self._attempt(self._encode)
            if time.monotonic() > max(self._changed_at + PAUSE_SECONDS, self._fit_not_before * encoding):
                self._attempt(self._fit)
            answered = len(self.finder.answers)
            self._attempt(self._find)
            self._stopping.wait(0 if encoding or len(self.finder.answers) > answered else 0.1)

    def _attempt(self, work: Callable[[], None]) -> None:
        """A failure is shown on the page, and the labelling goes on."""
        try:
            work()
        except Exception as error:
            if self.problems.get(work.__name__) != (message := first_line(error)):
                logger.warning(f"Error: {message}", exc_info=not isinstance(error, TraitshotError))
            self.problems = self.problems | {work.__name__: message}

    def _succeeded(self, work: str) -> None:
        self.problems = {name: message for name, message in self.problems.items() if name != work}

    def _encode(self) -> None:
        self.pile.encode_checked(extractor := Extractor.of(self.project.given))
        self.pile.check_some()
        for encoder in extractor.encoders:  # or the first class's name would wait for them
            _ = encoder.spec.logit_scale and encoder.text

    def _find(self) -> None:
        if self.model and self.model.locates and self.finder.answer_some(self.model, self.fitted):
            self._succeeded("_find")

    def _answer(self) -> None:
        tables, snapshot = self.project.tables(), self.pile.snapshot
        if not snapshot or (version := (tables.revision, snapshot.count)) == self._answered:
            return
        self._answered, settings = version, self.project.settings()
        photos = tables.labels[tables.labels["path"].map(self.pile.rows.get).astype(float) < self.pile.encoded]
        labels = (photos := photos[photos["label"] != ""]).groupby("path")["label"].unique()
        photos = photos.drop_duplicates("path", ignore_index=True)[["path", "label"]]
        if settings.multi_label:
            photos["labels"] = photos["path"].map(labels).map(tuple)
        features = self.pile.features_of(photos["path"])
        try:
            if _classes_in(tables) < 2:
                self._publish(Guesses(version))
            elif self.guesses.version != version:
                self._guess_quickly(tables, snapshot, photos, features)
            self.suspects = {} if settings.multi_label or tables.labels["x0"].any() else _suspects(photos, features)
        finally:
            self._suggest(snapshot, photos, features)
        self._succeeded("_answer")

    def _guess_quickly(self, tables: Tables, snapshot: Snapshot, photos: pd.DataFrame, features: Features) -> None:
        settings = self.project.settings()
        settings = settings.model_copy(update={"fusion": settings.fusion.model_copy(update={"cascade": False})})
        key = (frozenset(photos.get("labels", photos["label"]).explode()), tables.traits.to_csv())
        if not self._words or self._words[0] != key:
            classes = classes_of(key[0], settings)
            self._words = key, prepare_traits(classes, descriptions_for(classes, settings), settings, bank=False)
        labels = (traits := self._words[1]).classes["label"].tolist()
        task = task_of(
            _support(photos, features, labels), traits, settings, snapshot.sample if settings.unlabelled else None
        )
        head = fit_head(settings.method, replace(task, shared=snapshot.shared))
        model, calibration = self.model, Calibration(offsets=[0.0] * len(labels) * settings.multi_label)
        calibration = (
            model.manifest.calibration if model and model.labels == labels and not model.locates else calibration
        )
        self._publish(_guesses(head, calibration, labels, tables, snapshot))

    def _suggest(self, snapshot: Snapshot, photos: pd.DataFrame, features: Features) -> None:
        offered, probabilities = torch.ones(len(self.pile.photos), dtype=torch.bool), self.guesses.probabilities
        offered[[self.pile.rows[path] for path in photos["path"]]] = False
        if probabilities is not None:
            is_current, several = len(probabilities) == snapshot.count, self.project.given.multi_label
            probabilities = rival_chances(probabilities, several) if is_current else None
        known, offered = features["embedding"], offered[: snapshot.count]
        self.suggested = choose(snapshot.features, offered, SUGGESTIONS, probabilities, known, snapshot.space).tolist()

    def _fit(self) -> None:
        tables, snapshot, start = self.project.tables(), self.pile.snapshot, time.monotonic()
        if not snapshot or (version := (tables.revision, snapshot.count)) == self.fitted:
            return
        if tables.revision == self.fitted[0] and not (self.pile.is_done or self._stopping.is_set()):
            return
        try:
            settings, pool = self.project.settings(), self.pile.pool(snapshot)
            if version[1] != self.fitted[1]:
                self.project.write_pile(pool.photos)
            self.model = None if _classes_in(tables) < 2 else self.model
            if _classes_in(tables) >= 2:
                sources = [settings.data] if "data" in settings.model_fields_set else []
                index, read = index_sources(sources, settings, require_labels=False, lazily=True)
                model = fit_model(
                    index.images, read, settings, pool if settings.unlabelled else None, marks=index.marks
                )
                model.save(self.project.model)
                self.model, self.left_out = model, index.skipped["path"].tolist()
                if not model.locates:
                    self._publish(_guesses(model.head, model.manifest.calibration, model.labels, tables, snapshot))
            self._succeeded("_fit")
        finally:
            self.fitted = version
            self._fit_not_before = 2 * time.monotonic() - start  # the encoding gets half of the time

    def _publish(self, guesses: Guesses) -> None:
        with self._publishing:
            if guesses.version >= self.guesses.version and not guesses.version == self.guesses.version == self.fitted:
                self.guesses = replace(guesses, number=self.guesses.number + 1)


def _classes_in(tables: Tables) -> int:
    return len({*tables.labels["label"], *tables.traits["label"]} - {""})


def _support(photos: pd.DataFrame, features: Features, labels: list[str]) -> Support:
    return support_of({name: value[:, None] for name, value in features.items()}, photos, labels)


def _suspects(photos: pd.DataFrame, features: Features) -> dict[str, str]:
    """The class that each photo looks like, by its path, if that is not its label."""
    if len(labels := sorted(set(photos["label"]))) < 2:
        return {}
    table = suspects(_support(photos, features, labels), photos)
    return dict(zip(table["path"], table["looks_like"], strict=True))


def _guesses(head: Head, calibration: Calibration, labels: list[str], tables: Tables, snapshot: Snapshot) -> Guesses:
    probabilities = calibration.probabilities(torch.cat([head.scores(part) for part in parts_of(snapshot.features)]))
    return Guesses((tables.revision, snapshot.count), labels, probabilities, calibration)
