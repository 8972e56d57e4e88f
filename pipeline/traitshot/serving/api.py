"""The routes of `traitshot serve`."""

import asyncio
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from traitshot.serving.server import MAX_BODY_BYTES, NO_TELEMETRY

if TYPE_CHECKING:
    from traitshot.serving.predictor import Predictor

PHOTOS_HELD = 128  # later requests wait with their bodies unread

FILE = {"type": "string", "format": "binary"}
BODY = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": FILE}, "required": ["file"]}},
    "application/octet-stream": {"schema": FILE},
}
EXAMPLE = {"path": "photo.jpg", "label": "glass", "confidence": 0.9731, "name": "glass", "error": ""}
RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "The row of `traitshot predict`", "content": {"application/json": {"example": EXAMPLE}}},
    413: {"description": f"The body is over {MAX_BODY_BYTES // 10**6} MB"},
    422: {"description": "The body is no readable photo. The row has the reason under `error`"},
}


def is_public(path: str) -> bool:
    """The health check and the description of the routes tell nothing of the model, so they need no token."""
    return path.rstrip("/") != "/predict"


def api_of(predictor: "Predictor", needs_token: bool = False) -> FastAPI:
    app = FastAPIOffline(
        title="traitshot",
        version=version("traitshot"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        telemetry=NO_TELEMETRY,
    )
    room = asyncio.Semaphore(PHOTOS_HELD)

    @app.post(
        "/predict",
        responses=RESPONSES,
        openapi_extra={"requestBody": {"required": True, "content": BODY}},
        dependencies=[Depends(HTTPBearer(auto_error=False))] if needs_token else [],
    )
    async def predict(request: Request) -> JSONResponse:
        """Classify one photo, sent as the body's bytes or as the one file of a form."""
        async with room:
            name, photo = await uploaded(request)
            row = await asyncio.wrap_future(predictor.submit(photo)) | {"path": name}
        return JSONResponse(row, 422 if row["error"] else 200)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is ready."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def start() -> RedirectResponse:
        return RedirectResponse("docs")

    return app


async def uploaded(request: Request) -> tuple[str, bytes]:
    """A request's one photo, with its file's name if it came in a form."""
    try:
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            return "", await request.body()
        async with request.form(max_files=1) as form:
            for _, field in form.multi_items():
                if isinstance(field, UploadFile):
                    return field.filename or "", await field.read()
    except ClientDisconnect:
        raise HTTPException(400, "The photo was cut short.") from None
    raise HTTPException(400, "The form has no file.")
