"""python -m benchmarks.servers DATA [--only PART]...: how quick `teach` and `serve` are.

DATA has a folder for each class, of which 1,000 photos are used. Their features stay in the usual store, so only the
first run has to encode them. The pile of 10,000 has each of them ten times, which times the fit without the encoding.
"""

import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Annotated, Any
from unittest.mock import patch
from urllib.parse import urlencode, urlsplit

import pandas as pd
import psutil
import typer
from PIL import Image

from benchmarks.speed.timing import timed
from traitshot import FewShotClassifier
from traitshot.data.images import find_images
from traitshot.data.tables import write_table
from traitshot.encoders.extraction import Extractor
from traitshot.serving.server import LOOPBACK, Address
from traitshot.teaching.api import api_of
from traitshot.teaching.session import teaching

TRAITSHOT = [sys.executable, "-c", "from traitshot.cli import main; main()"]
CLIENTS = 8
POLL_SECONDS = 0.15


class Client:
    """One connection, and little enough work that it does not slow the server which shares its cores."""

    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        self.connection, self.token = http.client.HTTPConnection(address.netloc), address.query
        self.known: dict[str, Any] = {}
        self.ids: dict[str, str] = {}

    def ask(self, path: str, body: bytes | None = None) -> Any:
        target = f"{path}{'&' if '?' in path else '?'}{self.token}"
        self.connection.request("POST" if body else "GET", target, body, {"Content-Type": "application/json"})
        answer = json.loads((response := self.connection.getresponse()).read())
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.status} {answer}")
        return answer

    def until(self, holds: Callable[[Any], Any]) -> None:
        """Follow `teach` as its page does, asking only for what is new."""
        while True:
            state = self.ask(f"/state?{urlencode(self.known | {'photos': len(self.ids)})}")
            self.known |= {part: state[part]["version"] for part in ("labels", "guesses") if state[part]}
            self.ids |= {photo["path"]: photo["id"] for photo in state["photos"]}
            if holds(state):
                return
            time.sleep(POLL_SECONDS)

    def label(self, photos: list[Path]) -> None:
        """Returns once the guesses have learned from these photos' labels."""
        rows = {self.ids[str(photo)]: [{"label": photo.parent.name, "suggested": True}] for photo in photos}
        revision = self.ask("/labels", json.dumps(rows).encode())["revision"]
        self.until(lambda state: state["guesses"] and state["guesses"]["revision"] >= revision)


@contextmanager
def started(*arguments: object) -> Iterator[tuple[str, psutil.Process]]:
    with subprocess.Popen([*TRAITSHOT, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield next(word for word in process.stdout.readline().split() if "://" in word), psutil.Process(process.pid)
        finally:
            process.kill()


def new_copies(photos: list[Path], folder: Path, count: int, side: int = 512) -> list[Path]:
    """Each with a patch of random colours, so that the store has never seen it."""
    folder.mkdir()
    for number, original in enumerate(photos[:count]):
        (image := Image.open(original).convert("RGB")).thumbnail((side, side))
        for copy in range(number, count, len(photos)):
            image.paste(Image.frombytes("RGB", (4, 4), os.urandom(48)))
            image.save(folder / f"{copy}.jpg", quality=90)
    return [folder / f"{number}.jpg" for number in range(count)]


def start(photos: list[Path], scratch: Path) -> Iterator[str]:
    new_copies(photos, scratch / "pile", 5000)
    begun = time.perf_counter()
    with started("teach", scratch / "pile", "-o", scratch / "project", "--no-browser") as (url, _):
        (client := Client(url)).until(lambda state: state["photos"])
        shown = time.perf_counter() - begun
        client.until(lambda state: state["suggested"])
        suggested = time.perf_counter() - begun
    yield f"first photos to label, of 5,000 new ones | {shown:.1f} s; chosen by their features after {suggested:.1f} s"


def label(photos: list[Path], scratch: Path) -> Iterator[str]:
    """The server runs in this process, so that the copies can be given their originals' features."""
    copies = new_copies(photos, scratch / "copies", 9000, side=48)
    original = {str(copy): str(photos[number % len(photos)]) for number, copy in enumerate(copies)}
    encode = Extractor.features

    def features(self: Extractor, paths: list[str], *rest: Any, **options: Any) -> Any:
        return encode(self, [original.get(os.path.normpath(path), path) for path in paths], *rest, **options)

    for pile in (photos, photos + copies):
        write_table(pd.DataFrame({"path": map(str, pile)}), table := scratch / f"{len(pile)}.csv")
        address = Address.open(LOOPBACK, 0)
        with patch.object(Extractor, "features", features), teaching([table], table.with_suffix(""), {}) as learner:
            server = address.server(api_of(learner))
            Thread(target=server.run, args=([address.socket],), daemon=True).start()
            guessed, saved = _label_by_label(Client(address.url()), photos[:105])
            server.should_exit = True
        yield (
            f"a label to new guesses, with {len(pile):,} photos and 100 labels | {statistics.median(guessed):.2f} s"
            f" (at most {max(guessed):.2f}); the saved model {saved:.1f} s after the last"
        )


def _label_by_label(client: Client, photos: list[Path]) -> tuple[list[float], float]:
    """The last five labels come a second apart, as a person gives them."""
    client.until(lambda state: state["settled"])
    photos, seconds = [photo for photo in photos if str(photo) in client.ids], []
    client.label(photos[:-5])
    for photo in photos[-5:]:
        time.sleep(1)
        begun = time.perf_counter()
        client.label([photo])
        seconds.append(time.perf_counter() - begun)
    client.until(lambda state: state["settled"])
    return seconds, time.perf_counter() - begun


def rate(photos: list[Path], scratch: Path) -> Iterator[str]:
    """Neither side's time includes loading the model."""
    model, new = _model(photos, scratch), new_copies(photos[100:], scratch / "new", 400)
    loaded = FewShotClassifier.load(model)
    loaded.predict(new[:32])
    alone, _ = timed(lambda: loaded.predict_table(new))
    with started("serve", model, "--port", 0) as (url, _):
        _send(url, new[:32])
        served, _ = timed(lambda: _send(url, new))
    yield f"`serve` with {CLIENTS} clients | {len(new) / served:.1f} a second, {alone / served:.0%} of `predict`'s"


def soak(photos: list[Path], scratch: Path) -> Iterator[str]:
    """One photo in twenty is new. The others' features come from the store."""
    requests, megabytes = photos[:950] + new_copies(photos, scratch / "new", 50), []
    random.Random(0).shuffle(requests)
    with started("serve", _model(photos, scratch), "--port", 0) as (url, process):
        for _ in range(10):
            _send(url, requests)
            megabytes.append(f"{process.memory_info().rss / 1e6:.0f}")
    yield f"{10 * len(requests):,} requests | no error; MB after each tenth: {', '.join(megabytes)}"


def _model(photos: list[Path], scratch: Path) -> Path:
    FewShotClassifier().fit(photos[:100], [photo.parent.name for photo in photos[:100]]).save(scratch / "model")
    return scratch / "model"


def _send(url: str, photos: list[Path]) -> None:
    waiting = iter(photos)

    def send(client: Client) -> None:
        for photo in waiting:
            client.ask("/predict", photo.read_bytes())

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(send, [Client(url) for _ in range(CLIENTS)]))


PARTS = {part.__name__: part for part in (start, label, rate, soak)}


def main(data: Path, only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None) -> None:
    """Print a Markdown table, a row at a time."""
    found = find_images(data.resolve())
    photos = random.Random(0).sample(found, min(1000, len(found)))
    print("| work | result |\n|---|---|")
    for name in only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            for row in PARTS[name](photos, Path(scratch)):
                print(f"| {row} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
