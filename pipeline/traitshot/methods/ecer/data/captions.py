"""A caption for each base image: from a file, from a vision LLM, or composed from its class's entities."""

import random
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, some
from traitshot.core.resources import prompt_file
from traitshot.core.text import tidy
from traitshot.data.layouts.table import COLUMNS
from traitshot.data.tables import read_table
from traitshot.llm.asking import ask_all
from traitshot.llm.question import Question
from traitshot.llm.replies import parse_caption
from traitshot.llm.vision import photo_message

BEST_ENTITIES = 10  # not `top_k`, so that a change of K does not repeat the pre-training
ENTITIES_A_CAPTION = 2
IMAGES_AT_ONCE = 512


def caption_images(
    images: pd.DataFrame,
    classes: pd.DataFrame,
    entities: pd.DataFrame,
    read: Callable[[str], bytes],
    settings: Settings,
) -> pd.DataFrame:
    """A row per image: `path`, `label`, `caption` and `source`."""
    paths, own = images["path"].tolist(), settings.ecer.captions
    if own.file and own.model:
        raise TraitshotError("Both ecer.captions.file and ecer.captions.model are set: unset one of them.")
    if own.file:
        captions, source = _from_file(paths, own.file), "file"
    elif own.model:
        captions, source = _from_llm(paths, read, settings), own.model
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


def _from_llm(paths: list[str], read: Callable[[str], bytes], settings: Settings) -> list[str]:
    llm = settings.llm.model_copy(update={"model": settings.ecer.captions.model})
    prompt = prompt_file("captions.txt").read_text(encoding="utf-8-sig").strip()

    def question(path: str) -> Question[str]:
        return Question(f"the caption of {path!r}", photo_message(prompt, [read(path)]), parse_caption)

    groups = (paths[start : start + IMAGES_AT_ONCE] for start in range(0, len(paths), IMAGES_AT_ONCE))
    return [caption for group in groups for caption in ask_all(list(map(question, group)), llm, settings.device)]
