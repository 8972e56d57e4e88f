"""Answering photos that arrive one by one, in batches, with whichever model the folder now holds."""

import io
import json
import math
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError
from traitshot.data.sources import Sources
from traitshot.encoders.extraction import ACCELERATOR_BATCH, CPU_BATCH
from traitshot.encoders.runtime import Runtime
from traitshot.model.folder import MANIFEST
from traitshot.model.model import Model
from traitshot.model.prediction import prediction_table

GATHERING_SECONDS = 0.008

Row = dict[str, Any]


class Predictor:
    """A batch runs on each core, as in `predict`. A photo that comes alone gets all the cores, and does not wait."""

    def __init__(self, folder: Path, runtime: Runtime, top: int = 1, reject_unknown: bool = False) -> None:
        self.folder, self.runtime, self.options = folder, runtime, (top, reject_unknown)
        self.cores, on_cpu = torch.get_num_threads(), runtime.device.type == "cpu"
        self.streams, self.batch = (self.cores, CPU_BATCH) if on_cpu else (2, ACCELERATOR_BATCH)
        self._pool, self._lock, self._loading = ThreadPoolExecutor(self.streams), threading.Lock(), threading.Lock()
        self._waiting: list[tuple[bytes, Future[Row]]] = []
        self._unanswered = 0
        self._stamp, self._model = self._stamp_now(), self._loaded()

    def submit(self, photo: bytes) -> Future[Row]:
        """`predict`'s row for the photo, as JSON values."""
        answer = Future[Row]()
        answer.set_running_or_notify_cancel()
        with self._lock:
            self._waiting.append((photo, answer))
            self._unanswered += 1
        self._pool.submit(self._answer_a_batch)
        return answer

    def model(self) -> Model:
        """The folder's model. While the folder holds none that works, the last one that did."""
        with self._loading:
            if (stamp := self._stamp_now()) != self._stamp:
                self._stamp = stamp
                try:
                    self._model = self._loaded()
                    logger.info(f"Took up the new model in {self.folder}.")
                except (TraitshotError, OSError) as error:
                    logger.info(f"The earlier model stays in use. {error}")
            return self._model

    def _answer_a_batch(self) -> None:
        if self._waiting and self._unanswered > 1:
            time.sleep(GATHERING_SECONDS)
        with self._lock:
            size = min(self.batch, math.ceil(self._unanswered / self.streams))
            batch, self._waiting = self._waiting[:size], self._waiting[size:]
            threads = max(1, self.cores // max(1, self._unanswered))
        if batch:
            torch.set_num_threads(threads)
            self._answer(batch)

    def _answer(self, batch: list[tuple[bytes, Future[Row]]]) -> None:
        """A photo that makes a batch fail costs the others nothing."""
        try:
            rows = self._rows(self.model(), [photo for photo, _ in batch])
            for (_, answer), row in zip(batch, rows, strict=True):
                answer.set_result(row)
        except Exception as error:
            if batch[1:]:
                for request in batch:
                    self._answer([request])
                return
            batch[0][1].set_exception(error)
        with self._lock:
            self._unanswered -= len(batch)

    def _rows(self, model: Model, photos: list[bytes]) -> list[Row]:
        sources = Sources(photos)
        table = prediction_table(model, sources.paths, sources.read, self.runtime, *self.options)
        rows: list[Row] = json.loads(table.to_json(orient="records"))
        return rows

    def _loaded(self) -> Model:
        """With its encoders in memory and a first photo answered, so that no request finds a fault in it."""
        model, blank = Model.load(self.folder), io.BytesIO()
        Image.new("RGB", (8, 8)).save(blank, "PNG")
        for encoder in model.extractor(self.runtime).encoders:
            _ = encoder.image
        self._rows(model, [blank.getvalue()])
        return model

    def _stamp_now(self) -> object:
        try:
            status = (self.folder / MANIFEST).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
