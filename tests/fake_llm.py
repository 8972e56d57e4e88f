"""An OpenAI-compatible chat server on the loopback interface, which records what it is asked.

with FakeLLM() as server:  # litellm also wants some OPENAI_API_KEY
    settings = LLMSettings(model=server.model, api_base=server.api_base)
"""

import base64
import io
import json
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from typing import Any, Self

from PIL import Image

COLOURS = ["red", "green", "blue", "black", "white", "grey", "brown", "yellow"]
SURFACES = ["glossy", "matte", "woven", "rough", "smooth", "speckled"]
PARTS = ["edges", "panels", "patches", "corners", "curves", "bands"]


@dataclass(frozen=True)
class Request:
    body: dict[str, Any]
    headers: dict[str, str]  # with lower-case names

    @property
    def prompt(self) -> str:
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else content[0]["text"]

    @property
    def photos(self) -> list[Image.Image]:
        content = self.body["messages"][-1]["content"]
        urls = [] if isinstance(content, str) else [part["image_url"]["url"] for part in content[1:]]
        return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


@dataclass(frozen=True)
class Response:
    """A reply with `content`, or under another status than 200 an error with that message."""

    content: str | list[dict[str, Any]] | None = ""
    finish_reason: str = "stop"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0
    choices: int = 1
    tokens: int = 1
    more: dict[str, str] = field(default_factory=dict)  # further fields of the choice
    details: list[Any] | None = None  # of an error, as Gemini gives them


def good_reply(request: Request) -> Response:
    """Thirty phrases that depend only on the prompt."""
    phrases = [" ".join(words) for words in product(SURFACES, COLOURS, PARTS)]
    return Response(json.dumps({"phrases": random.Random(request.prompt).sample(phrases, 30)}))


class FakeLLM:
    """Answers from `script` while that lasts, and then with `respond`."""

    model = "openai/fake"

    def __init__(self, respond: Callable[[Request], Response] = good_reply) -> None:
        self.respond = respond
        self.script: list[Response] = []
        self.requests: list[Request] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(ConnectionError):  # a client that timed out has gone
                    answer(self)

            def log_message(self, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.api_base = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, http: BaseHTTPRequestHandler) -> None:
        body = json.loads(http.rfile.read(int(http.headers["Content-Length"])))
        request = Request(body, {name.lower(): value for name, value in http.headers.items()})
        with self._lock:
            self.requests.append(request)
            scripted = self.script.pop(0) if self.script else None
        response = scripted or self.respond(request)
        self._closing.wait(response.delay)
        payload = json.dumps(_payload(response)).encode()
        http.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(payload))}
        for name, value in (headers | response.headers).items():
            http.send_header(name, value)
        http.end_headers()
        http.wfile.write(payload)


def _payload(response: Response) -> dict[str, Any]:
    if response.status != 200:
        return {"error": {"message": response.content, "details": response.details}}
    message = {"role": "assistant", "content": response.content}
    return {
        "id": "fake",
        "object": "chat.completion",
        "created": 0,
        "model": "fake",
        "choices": [{"index": 0, "message": message, "finish_reason": response.finish_reason} | response.more]
        * response.choices,
        "usage": {"prompt_tokens": 1, "completion_tokens": response.tokens, "total_tokens": 1 + response.tokens},
    }
