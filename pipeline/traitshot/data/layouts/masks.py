"""Files that go with a photo but are none. A mask is named after its photo, and its pixels are a few flat areas."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from traitshot.data.images import UnreadableImage, load_image
from traitshot.data.layouts.tree import closest, stem_of

MASK_WORD = re.compile(
    r"(?<![a-z])(masks?|msk|seg|segm|segment(ation)?s?(class|object)?|gt|ground[\W_]?truths?|labels?|labelids"
    r"|annotations?|trimaps?|mattes?|alpha|binary)(?![a-z])"
)
PHOTO_WORD = re.compile(r"(?<![a-z])(images?|img|photo|rgb|sat|orig|original|raw)(?![a-z])")
COMPANION = "(depth|disparity|thumb(nail)?|preview|overlay|heat_?map)(_?map)?s?"
COMPANION_WORD = re.compile(f"(^|/){COMPANION}/|(?<![a-z]){COMPANION}(?![a-z])(?!.*/)")  # a folder, or in a file's name
LAST_WORD = re.compile(r"([_. -]+[a-zA-Z]+|[A-Z][a-z]+)$")
LOSSLESS = (".png", ".gif", ".bmp", ".tif", ".tiff", ".pgm", ".pbm")
SAMPLES = 3
SIDE = 128
MAX_COLOURS = 32


def find_masks(images: Sequence[str], root: Path | None) -> dict[str, str]:
    """Each mask among these paths, with its photo or "". Without a `root` to open them in, names alone decide."""
    masks: dict[str, str] = {}
    for pairs in _suspects(images):
        # Files that are named alike in one folder are of one kind, so a few stand for all if they agree.
        sample = pairs[:: -(-len(pairs) // SAMPLES)]
        verdicts = {root is None or _is_mask(root, *pair) for pair in sample}
        if verdicts == {True}:
            masks.update(pairs)
        elif root and len(verdicts) > 1:
            masks.update((mask, photo) for mask, photo in pairs if _is_mask(root, mask, photo))
    called = defaultdict(list)
    for path in (path for path in images if masks and path not in masks):
        called[_subject(path)].append(path)
    return {mask: _photo_of(mask, photo, called) for mask, photo in masks.items()}


def _photo_of(mask: str, suspect: str, called: dict[str, list[str]]) -> str:
    if posixpath.dirname(mask) == posixpath.dirname(suspect) and stem_of(mask).startswith(stem_of(suspect)):
        return suspect
    subject = _subject(mask)
    return closest(mask, called.get(subject) or called.get(subject.rpartition(" ")[0], []))


def find_companions(images: Sequence[str]) -> set[str]:
    """Depth maps and thumbnails, such as `1_depth.png` or `thumbs/1.jpg` where there is a `1.jpg`."""
    marked = {path for path in images if COMPANION_WORD.search(path.lower())}
    photos = {_without_roles(path) for path in images if marked and path not in marked}
    return {path for path in marked if _without_roles(path) in photos}


def _without_roles(path: str) -> str:
    text = PHOTO_WORD.sub(" ", COMPANION_WORD.sub(" ", posixpath.splitext(path)[0].lower()))
    return " ".join(re.findall(r"[^\W_]+", text))


def _suspects(images: Sequence[str]) -> list[list[tuple[str, str]]]:
    """Groups of (possible mask, its photo): `1.png`, `1_mask.png` or `masks/1.png` where there is a `1.jpg`."""
    groups = defaultdict(list)
    for path, photo in sorted((dict(_namesakes(images)) | dict(_marked(images))).items()):
        groups[posixpath.dirname(path), posixpath.splitext(path)[1], _marks(path)].append((path, photo))
    return list(groups.values())


def _namesakes(images: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Lossless files with the name of a photo beside them, and maybe one more word: `1.png` or `1_fg.png`."""
    called = defaultdict(list)
    for path in images:
        called[posixpath.splitext(path)[0]].append(path)
    for stem, paths in called.items():
        for path in (path for path in paths if path.lower().endswith(LOSSLESS)):
            yield from ((path, photo) for photo in called.get(LAST_WORD.sub("", stem), []) + paths if photo != path)


def _marked(images: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Files with a word such as `mask` in their path, each with the namesake that has the fewest such words."""
    marked = [path for path in images if _marks(path)]
    by_marks = sorted(images, key=_marks, reverse=True) if marked else []
    plainest = {_subject(path): path for path in by_marks}
    for path in marked:
        subject = _subject(path)
        photos = [plainest[subject], plainest.get(subject.rpartition(" ")[0], path)]  # `1_mask_2.png` is of `1.jpg`
        if re.search("(?<![a-z])masks?(?![a-z])", path.lower()):
            photos.append(by_marks[-1])  # any photo will do for comparison
        if photo := next((photo for photo in photos if _marks(photo) < _marks(path)), None):
            yield path, photo


def _marks(path: str) -> int:
    return len(MASK_WORD.findall(path.lower()))


def _subject(path: str) -> str:
    stem = stem_of(path).lower()
    return " ".join(re.findall(r"[^\W_]+", PHOTO_WORD.sub(" ", MASK_WORD.sub(" ", stem))))


def _is_mask(root: Path, mask: str, photo: str) -> bool:
    """Line drawings are as flat as masks, so the photo must look different, unless the file's own name tells."""
    is_named = _marks(posixpath.basename(mask)) > _marks(posixpath.basename(photo))
    return _is_flat(root / mask, tolerance=16) and (is_named or not _is_flat(root / photo, tolerance=2))


def _is_flat(file: Path, tolerance: int) -> bool:
    """Whether it is grey and nearly all black or white, or a few colours among which are black or only greys."""
    try:
        image = load_image(file, at_least=8 * SIDE)
    except UnreadableImage:
        return False
    pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.NEAREST)).reshape(-1, 3)
    black, white = pixels.max(1) <= tolerance, pixels.min(1) >= 255 - tolerance
    is_grey = np.ptp(pixels, axis=1).max() <= tolerance
    is_few = len(np.unique(pixels, axis=0)) <= MAX_COLOURS
    return bool((is_few and (is_grey or black.any())) or (is_grey and (black | white).mean() >= 0.85))
