"""A web server that answers only its own user: no other machine, and no page that their browser has open."""

import ipaddress
import secrets
import socket
from collections.abc import Callable
from typing import Any, NamedTuple

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from traitshot.core.errors import TraitshotError

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 64 * 10**6
NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


class Address(NamedTuple):
    """A socket that is listening, and the `token` that requests must have, if any."""

    socket: socket.socket
    token: str | None

    @classmethod
    def open(cls, host: str, port: int, token: str | None = None) -> "Address":
        """Port 0 is any free one. An address that other machines can reach always gets a token."""
        try:
            listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = (error.strerror or "").partition(" (")[0]
            raise TraitshotError(f"Cannot listen on port {port} of {host}: {cause}. Choose another.") from None
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or every answer waits 40 ms
        return cls(listening, token or (None if _is_loopback(listening.getsockname()[0]) else new_token()))

    def url(self, path: str = "/") -> str:
        host, port = self.socket.getsockname()[:2]
        host = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
        return f"http://{f'[{host}]' if ':' in host else host}:{port}{path}{f'?token={self.token}' * bool(self.token)}"

    def server(self, app: FastAPI, is_public: Callable[[str], bool] = lambda path: False) -> uvicorn.Server:
        """`app` behind the guards. There is no log of requests, because their addresses may hold the token."""
        app.add_exception_handler(TraitshotError, lambda _, error: JSONResponse({"detail": str(error)}, 422))
        guarded = _Guard(RequestBodyLimitMiddleware(app, MAX_BODY_BYTES), self, is_public)
        config = uvicorn.Config(guarded, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=5)
        return uvicorn.Server(config)


def new_token() -> str:
    return secrets.token_urlsafe(24)


class _Guard:
    """A foreign Host is a web page whose name now points here, and a foreign Origin is one that asks directly.

    Away from the loopback address a machine has names that it cannot know, so there the token stands in for the Host.
    """

    def __init__(self, app: ASGIApp, address: Address, is_public: Callable[[str], bool]) -> None:
        self.app, self.token, self.is_public = app, address.token, is_public
        self.local = _is_loopback(address.socket.getsockname()[0])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, request: Request) -> JSONResponse | None:
        host = request.headers.get("host", "").lower()
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if self.local and not (name == "localhost" or _is_loopback(name.strip("[]"))):
            return JSONResponse({"detail": "This server answers only as localhost."}, 403)
        if request.headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "This server answers no page of another site."}, 403)
        given = request.query_params.get("token") or request.headers.get("authorization", "").removeprefix("Bearer ")
        wanted = None if self.is_public(request.scope["path"]) else self.token
        if wanted and not secrets.compare_digest(given.encode(), wanted.encode()):
            detail = "This needs the token in the address that traitshot printed when it started."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
