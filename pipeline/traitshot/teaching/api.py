"""The routes of `traitshot teach`. A photo is named by its id, so no request can name a file."""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from fastapi import Body, FastAPI, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import AfterValidator, BaseModel, StringConstraints

from traitshot.config.fields import Share
from traitshot.core.errors import TraitshotError
from traitshot.data.classes import class_table
from traitshot.data.marks import CORNERS
from traitshot.data.names import label_of
from traitshot.data.sources import Sources
from traitshot.data.thumbnails import thumbnails
from traitshot.encoders.runtime import Runtime
from traitshot.explanation.explaining import explain
from traitshot.model.prediction import prediction_table
from traitshot.report.html import data_url, render
from traitshot.serving.api import uploaded
from traitshot.serving.server import NO_TELEMETRY
from traitshot.teaching.learner import Learner
from traitshot.teaching.pile import Photo
from traitshot.teaching.state import Json, state
from traitshot.traits.rows import PROPERTY
from traitshot.traits.sources.llm_traits import llm_rows

PAGE_HEADERS = {"Referrer-Policy": "same-origin", "X-Frame-Options": "DENY", "Cache-Control": "no-store"}
PHOTO_HEADERS = {"Cache-Control": "private, max-age=86400"}


def _tidied(text: str) -> str:
    if not (label := label_of(text)):
        raise ValueError("A class needs a name.")
    return label


Label = Annotated[str, StringConstraints(max_length=200), AfterValidator(_tidied)]
Count = Annotated[int, Query(ge=0)]
Trait = Annotated[str, StringConstraints(max_length=500)]


class Row(BaseModel):
    """`box` is in fractions of the upright photo."""

    label: Label
    box: tuple[Share, Share, Share, Share] | None = None
    suggested: bool = False


class TraitEdit(BaseModel):
    label: Label
    old: str | None = None
    new: Trait = ""


class Renaming(BaseModel):
    old: str | None = None
    new: Label | None = None


def api_of(learner: Learner) -> FastAPI:
    app, project, pile = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY), learner.project, learner.pile
    settings, one_at_a_time = project.settings(), threading.Lock()
    runtime, sample_range = Runtime.of(settings), None if settings.sample_range == "auto" else settings.sample_range

    @app.exception_handler(RequestValidationError)
    def refuse(_: Request, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own answer quotes the body, and fails on one that is not text."""
        return JSONResponse({"detail": error.errors()[0]["msg"]}, 422)

    def photo_of(id: str) -> Photo:
        if id not in pile.rows or (photo := pile.photos[pile.rows[id]]).id != id:
            raise HTTPException(404, "The pile has no such photo.")
        return photo

    def done() -> Json:
        learner.hear_of_change()
        return {"revision": project.tables().revision}

    @app.get("/")
    def page() -> HTMLResponse:
        content = {"live": True, "multiLabel": settings.multi_label, "names": [], "llm": project.given.llm.model or ""}
        text = render("review", title=project.folder.name, content=content, live=True, folder=project.folder)
        return HTMLResponse(text.encode(errors="replace"), headers=PAGE_HEADERS)

    @app.get("/state")
    def changes(photos: Count = 0, labels: str = "", guesses: int = -1, answers: Count = 0, seen: str = "") -> Response:
        """`seen` has the ids of the photos in view."""
        learner.finder.in_view = [pile.rows[id] for id in seen.split() if id in pile.rows] or learner.finder.in_view
        return Response(json.dumps(state(learner, photos, labels, guesses, answers)), media_type="application/json")

    @app.get("/photos/{id}")
    def picture(id: str, large: bool = False) -> Response:
        try:
            photo = photo_of(id)
            jpeg = pile.large(photo, sample_range) if large else thumbnails(pd.DataFrame([photo]), pile.read)[0]
        except OSError:
            raise HTTPException(404, "This photo's file is gone.") from None
        return Response(jpeg, media_type="image/jpeg", headers=PHOTO_HEADERS)

    @app.post("/labels")
    def label(changes: Annotated[dict[str, list[Row]], Body()]) -> Json:
        """Replace the labels and marks of each photo, by its id."""
        rows = []
        for id, own in changes.items():
            photo = photo_of(id)
            if not settings.multi_label and len({row.label for row in own}) > 1:
                raise TraitshotError("A photo has one label here. For several, start teach with --multi-label.")
            for row in own:
                cells = {"path": photo.path, "label": row.label, "pile": project.pile.name if row.suggested else ""}
                sides = zip(CORNERS, row.box, 2 * pile.size(photo.path), strict=True) if row.box else ()
                rows.append(cells | {"group": photo.group} | {name: round(at * size) for name, at, size in sides})
        project.label([photo_of(id).path for id in changes], rows)
        return done()

    @app.post("/traits")
    def edit_trait(edit: TraitEdit) -> Json:
        project.edit_traits(edit.label, edit.old, [edit.new])
        return done()

    @app.post("/classes")
    def rename(renaming: Renaming) -> Json:
        project.rename(renaming.old, renaming.new)
        return done()

    @app.post("/describe")
    def describe(model: Annotated[Label, Body(embed=True)]) -> Json:
        """Add an LLM's traits to every class. It is sent the class names, and no photo."""
        classes = class_table(project.tables().class_labels, settings.class_names, settings.dataset)
        llm = project.given.llm.model_copy(update={"model": model})
        with one_at_a_time:
            rows = llm_rows(classes, llm, settings.domain, {"properties": PROPERTY}, settings.device)
        for label in classes["label"]:
            project.edit_traits(label, None, [row.text for row in rows if row.label == label])
        return done()

    @app.post("/predict")
    async def predict(request: Request) -> Response:
        sources, model = Sources([(await uploaded(request))[1]]), await run_in_threadpool(learner.current_model)
        table = await run_in_threadpool(prediction_table, model, sources.paths, sources.read, runtime)
        if error := table["error"][0]:
            raise TraitshotError(f"This photo cannot be read: {error}.")
        return JSONResponse(json.loads(table.to_json(orient="records"))[0])

    @app.post("/explain")
    async def why(request: Request, id: str | None = None) -> Json:
        """Why a photo of the pile, or the one in the body, gets its answer."""

        def explained(photo: bytes) -> Json:
            with one_at_a_time, tempfile.TemporaryDirectory() as folder:
                photo = pile.read(photo_of(id).path) if id else photo
                explanation = explain(learner.current_model(), photo, runtime)
                explanation.save(file := Path(folder, "why.png"))
                return {"text": str(explanation), "picture": data_url("png", file.read_bytes())}

        return await run_in_threadpool(explained, (await uploaded(request))[1])

    @app.post("/export")
    def export(precision: Annotated[Literal["fp32", "fp16", "int8"], Body(embed=True)]) -> Json:
        """In a process of its own, because tracing changes the whole of torch while it lasts."""
        learner.current_model()
        arguments = ["export", project.model, "-o", project.folder / "model.onnx", "--precision", precision]
        with one_at_a_time:
            command = [sys.executable, "-P", "-c", "from traitshot.cli import main; main()", *map(str, arguments)]
            result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if result.returncode:
            raise TraitshotError(result.stderr.strip().rpartition("\n")[2] or "The export was stopped.")
        return {"text": result.stdout}

    return app
