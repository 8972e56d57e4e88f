"""Showing photos to a vision model."""

import base64
import io
from collections.abc import Iterable

from PIL import Image

from traitshot.data.images import load_image
from traitshot.llm.client import Content

LONGEST_SIDE = 448
DATA_URL = "data:image/jpeg;base64,"


def photo_message(prompt: str, photos: Iterable[bytes]) -> Content:
    """The prompt, and each image file as a small JPEG without the file's metadata."""
    parts = [{"type": "image_url", "image_url": {"url": _data_url(photo)}} for photo in photos]
    return [{"type": "text", "text": prompt}, *parts]


def prompt_and_photos(content: Content) -> tuple[str, list[Image.Image]]:
    """What a message holds, for a model in this process."""
    if isinstance(content, str):
        return content, []
    prompt, *parts = content
    files = (base64.b64decode(part["image_url"]["url"].removeprefix(DATA_URL)) for part in parts)
    return prompt["text"], [load_image(file) for file in files]


def _data_url(content: bytes) -> str:
    image, file = load_image(content, LONGEST_SIDE), io.BytesIO()
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(file, "JPEG", quality=95)
    return DATA_URL + base64.b64encode(file.getvalue()).decode()
