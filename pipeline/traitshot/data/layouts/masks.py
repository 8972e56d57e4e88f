"""Telling segmentation masks from photos: a mask is named after a photo, and its pixels are a few flat areas."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from traitshot.data.images import UnreadableImage, load_image

MASK_WORD = re.compile(
    r"(?<![a-z])(masks?|msk|seg|segm|segment(ation)?s?(class|object)?|gt|ground[\W_]?truths?|labels?|labelids"
    r"|annotations?|trimaps?|mattes?|alpha)(?![a-z])"
)
PHOTO_WORD = re.compile(r"(?<![a-z])(images?|img|photo|rgb|sat|orig|original|raw)(?![a-z])")
LOSSLESS = (".png", ".gif", ".bmp", ".tif", ".tiff", ".pgm", ".pbm")
SAMPLES = 3
SIDE = 128
MAX_COLOURS = 32


def find_masks(images: Sequence[str], root: Path | None) -> set[str]:
    """The masks among these paths. Without a `root` to open them in, every file that is named like one."""
    masks: set[str] = set()
    for pairs in _suspects(images):
        # Files that are named alike in one folder are of one kind, so a few stand for all if they agree.
        sample = pairs[:: -(-len(pairs) // SAMPLES)]
        verdicts = {root is None or _is_mask(root, *pair) for pair in sample}
        if verdicts == {True}:
            masks.update(mask for mask, _ in pairs)
        elif root and len(verdicts) > 1:
            masks.update(mask for mask, photo in pairs if _is_mask(root, mask, photo))
    return masks


def _suspects(images: Sequence[str]) -> list[list[tuple[str, str]]]:
    """Groups of (possible mask, its photo): `1.png`, `1_mask.png` or `masks/1.png` where there is a `1.jpg`."""
    marked = {path for path in images if MASK_WORD.search(path.lower())}
    namesakes = defaultdict(list)
    for path in images:
        namesakes[posixpath.splitext(path)[0]].append(path)
    photo_of = {path: other for paths in namesakes.values() for path in paths for other in paths if other != path}
    photo_of = {path: photo for path, photo in photo_of.items() if path.lower().endswith(LOSSLESS)}
    if marked:
        # Of the files that share a name but for such words, the photo is the one with the fewest of them.
        by_marks = sorted(images, key=_marks, reverse=True)
        plainest = {_subject(path): path for path in by_marks}
        for path in marked:
            subject = _subject(path)
            photo = plainest.get(subject, path)
            if _marks(photo) == _marks(path):  # a photo's second mask, as in `1_mask_2.png`
                photo = plainest.get(subject.rpartition(" ")[0], path)
            if _marks(photo) < _marks(path):
                photo_of[path] = photo
            elif re.search("(?<![a-z])masks?(?![a-z])", path.lower()) and not _marks(by_marks[-1]):
                photo_of.setdefault(path, by_marks[-1])  # any photo will do for comparison
    groups = defaultdict(list)
    for path, photo in sorted(photo_of.items()):
        groups[posixpath.dirname(path), posixpath.splitext(path)[1], _marks(path)].append((path, photo))
    return list(groups.values())


def _marks(path: str) -> int:
    return len(MASK_WORD.findall(path.lower()))


def _subject(path: str) -> str:
    stem = posixpath.splitext(posixpath.basename(path))[0].lower()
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
