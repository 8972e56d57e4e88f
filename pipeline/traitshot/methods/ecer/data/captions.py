"""A caption for each base image: from a file, from a vision LLM, or composed from its class's entities."""

import base64
import io
import random
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from traitshot.config.ecer import ECERCaptions
from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError, some
from traitshot.core.resources import PROMPTS
from traitshot.core.text import tidy
from traitshot.data.images import load_image
from traitshot.data.layouts.table import COLUMNS
from traitshot.data.tables import read_table
from traitshot.llm.asking import Question, ask_all
from traitshot.llm.replies import UnusableReply

BEST_ENTITIES = 10  # not `top_k`, so that a change of K does not repeat the pre-training
ENTITIES_A_CAPTION = 2
LONGEST_SIDE = 448
IMAGES_AT_ONCE = 512


def caption_images(
    images: pd.DataFrame,
    classes: pd.DataFrame,
    entities: pd.DataFrame,
    read: Callable[[str], bytes],
    settings: ECERCaptions,
    llm: LLMSettings,
) -> pd.DataFrame:
    """A row an image: `path`, `label`, `caption` and `source`."""
    paths = images["path"].tolist()
    if settings.file and settings.model:
        raise TraitshotError("Both ecer.captions.file and ecer.captions.model are set: unset one of them.")
    if settings.file:
        captions, source = _from_file(paths, settings.file), "file"
    elif settings.model:
        captions, source = _from_llm(paths, read, llm.model_copy(update={"model": settings.model})), settings.model
    else:
        captions, source = _composed(images, classes, entities), "composed"
    return images[["path", "label"]].assign(caption=captions, source=source)


def _composed(images: pd.DataFrame, classes: pd.DataFrame, entities: pd.DataFrame) -> list[str]:
    """The class's name with some of its entities, drawn by the image's content but blind to what it shows."""
    name_of = dict(zip(classes["label"], classes["name"], strict=True))
    pools = {label: own.head(BEST_ENTITIES).tolist() for label, own in entities.groupby("label")["text"]}
    captions = []
    for label, digest in zip(images["label"], images["digest"], strict=True):
        pool = pools.get(label, [])
        drawn = sorted(random.Random(digest).sample(pool, min(ENTITIES_A_CAPTION, len(pool))))
        captions.append(f"a photo of a {name_of[label]}{', with ' if drawn else ''}{' and '.join(drawn)}.")
    return captions


def _from_file(paths: list[str], file: Path) -> list[str]:
    table = read_table(file, {"path": COLUMNS["path"], "caption": ("text", "description")})
    caption_of = dict(zip(table["path"], table["caption"], strict=True))
    if missing := [path for path in paths if not caption_of.get(path)]:
        raise TraitshotError(f"{file} has no caption for {some(missing, 3)}. Give each base image a row.")
    return [tidy(caption_of[path]) for path in paths]


def _from_llm(paths: list[str], read: Callable[[str], bytes], llm: LLMSettings) -> list[str]:
    if str(llm.model).startswith("local/"):
        raise TraitshotError(f"ecer.captions.model: {llm.model} reads only text. Name a vision model of a server.")
    prompt = {"type": "text", "text": (PROMPTS / "captions.txt").read_text(encoding="utf-8-sig").strip()}

    def question(path: str) -> Question[str]:
        picture = {"type": "image_url", "image_url": {"url": _data_url(read(path))}}
        return Question(f"the caption of {path!r}", [prompt, picture], _parse)

    groups = (paths[start : start + IMAGES_AT_ONCE] for start in range(0, len(paths), IMAGES_AT_ONCE))
    return [caption for group in groups for caption in ask_all(list(map(question, group)), llm)]


def _data_url(content: bytes) -> str:
    """The picture as a small JPEG, without the file's metadata."""
    image, file = load_image(content, LONGEST_SIDE), io.BytesIO()
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(file, "JPEG", quality=95)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _parse(reply: str) -> str:
    if not (caption := tidy(reply).strip('"')):
        raise UnusableReply("the reply was empty")
    return caption
