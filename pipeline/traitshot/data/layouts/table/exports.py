"""Annotation tools' files: COCO, CVAT and FiftyOne for a whole set, and VOC, YOLO and LabelMe for each photo."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import yaml

from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.parsing import parse_json
from traitshot.data.layouts.entry import NO_CLASS, SHARES, Box, Entry
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.cells import Answer, unreadable_labels
from traitshot.data.layouts.tree import closest, stem_of
from traitshot.data.names import LABEL_KEY, label_of, split_named
from traitshot.data.sheets import text_of

if TYPE_CHECKING:
    from globox import Annotation

BACKGROUND = "background"
CVAT_AREAS = {"mask": ("left", "top", "width", "height"), "ellipse": ("cx", "cy", "rx", "ry")}

Answers = dict[Entry, list[Answer]]  # by photo, with its path and any split


def read_export(file: Path) -> Answers | None:
    """What a file says of the photos that it lists, or None if it is of none of these tools."""
    if file.suffix.lower() == ".xml":
        with _reading(file):
            images = ElementTree.parse(file).findall("image[@name]")
            photos = (Entry(image.attrib["name"], split=split_named(image.get("subset", ""))) for image in images)
            return dict(zip(photos, map(_cvat, images), strict=True)) or None
    if file.suffix.lower() != ".json" or not re.match(r"\s*\{", text := text_of(file)):
        return None
    if all(f'"{key}"' in text for key in ("images", "annotations", "categories")):
        from globox import AnnotationSet

        with _reading(file):
            return {Entry(own.image_id): _boxes(own) for own in AnnotationSet.from_coco(file)}
    if re.search(r'"labels"\s*:\s*\{', text):
        with _reading(file):
            content = parse_json(text)
            return {Entry(name): _fiftyone(own, content.get("classes")) for name, own in content["labels"].items()}
    return None


def read_sidecars(source: Source) -> tuple[Answers, list[Path]]:
    """What the files that are named after photos say of them, and those files. Other notes on photos are left."""
    called, found, files, unread = defaultdict(list), Answers(), {}, []
    for photo in source.photos:
        for name in (stem_of(photo), posixpath.basename(photo)):
            called[name].append(photo)
    has_poses = any(b"kpt_shape" in file.read_bytes() for file in source.files_named("*.y*ml"))
    readers: dict[str, Callable[[Path], list[Answer] | None]] = {
        ".xml": _voc,
        ".json": _labelme,
        ".txt": partial(_yolo, has_poses=has_poses),
    }
    for path in source.contents.others:
        reader = readers.get(posixpath.splitext(path)[1].lower())
        if reader and (own := Entry(closest(path, called.get(stem_of(path), [])))).path:
            with _reading(file := source.root / path):
                answers = reader(file)
            if answers is None:
                unread.append((own.path, file))
            elif not found.get(own):
                found[own], files[own] = answers, file
    if not any(found.values()):
        _refuse_unread(unread)
        return {}, []
    if numbered := [photo for photo, file in files.items() if file.suffix.lower() == ".txt"]:
        names = _yolo_names(source)
        found |= {photo: [(names.get(label, label), box) for label, box in found[photo]] for photo in numbered}
    return found, list(files.values())


def _refuse_unread(notes: list[tuple[str, Path]]) -> None:
    """Notes that hold a word or a key such as `class`, and differ in it within a folder, are no captions."""
    first: dict[tuple[str, str], list[str]] = {}
    for photo, file in notes:
        text = file.read_text("utf-8-sig", "replace")
        said = re.findall(rf"{LABEL_KEY}[^,]*" if file.suffix.lower() != ".txt" else r"^\s*(\S+(?: \S+)?)\s*$", text)
        if said and first.setdefault((posixpath.dirname(photo), file.suffix), said) != said:
            raise unreadable_labels(f"{file}, like the other {file.suffix} files named after photos,")


def entries_of(found: Answers, multi_label: bool) -> list[Entry]:
    """A photo without a box shows no class. That is a class of its own only where the boxes are all of one."""
    has_one_class = len({label for own in found.values() for label, box in own if box}) == 1
    is_tagged = any(box is None for own in found.values() for _, box in own)
    nothing = "" if is_tagged else NO_CLASS if multi_label else BACKGROUND * has_one_class
    return [
        photo._replace(label=label_of(label), box=box)
        for photo, own in found.items()
        for label, box in under_its_tag(own, multi_label) or [(nothing, None)]
    ]


def under_its_tag(answers: list[Answer], multi_label: bool) -> list[Answer]:
    """Where a photo has one label as a whole, its boxes mark that label, whatever they are called."""
    tags = {label for label, box in answers if box is None}
    return answers if multi_label or len(tags) != 1 else [(min(tags), box) for _, box in answers]


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (TraitshotError, MemoryError):
        raise
    except Exception as error:  # a damaged export raises nearly every type
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error).rstrip(".")
        raise TraitshotError(f"Cannot read the annotations in {file}: {cause}. Mend it, or exclude it.") from error


def _boxes(annotation: "Annotation") -> list[Answer]:
    return [(box.label, Box(box.xmin, box.ymin, box.xmax, box.ymax, annotation.image_size)) for box in annotation.boxes]


def _cvat(image: ElementTree.Element) -> list[Answer]:
    from globox import Annotation

    annotation = Annotation.from_cvat(image)
    answers = _boxes(annotation)
    for shape in image.iterfind("*[@label]"):
        if numbers := [float(number) for number in re.split("[,;]", shape.get("points", "")) if number]:
            answers.append((shape.attrib["label"], Box.around(numbers[::2], numbers[1::2], annotation.image_size)))
        elif shape.tag in CVAT_AREAS:
            x, y, across, down = (float(shape.attrib[name]) for name in CVAT_AREAS[shape.tag])
            start = (x - across, y - down) if shape.tag == "ellipse" else (x, y)
            answers.append((shape.attrib["label"], Box(*start, x + across, y + down, annotation.image_size)))
        elif shape.tag != "box":
            answers.append((shape.attrib["label"], None))
    return answers


def _fiftyone(value: Any, classes: list[str] | None) -> list[Answer]:
    if isinstance(value, list):
        return [answer for own in value for answer in _fiftyone(own, classes)]
    record = value if isinstance(value, dict) else {"label": value}
    label, box = record["label"], None
    if "bounding_box" in record:
        x, y, width, height = record["bounding_box"]
        box = Box(x, y, x + width, y + height, SHARES)
    return [] if label is None else [(classes[label] if classes and isinstance(label, int) else str(label), box)]


def _voc(file: Path) -> list[Answer] | None:
    from globox import Annotation

    return _boxes(Annotation.from_xml(file)) if b"<annotation" in file.read_bytes() else None


def _labelme(file: Path) -> list[Answer] | None:
    """globox would pass over the flags, and every shape but rectangles and polygons."""
    content = file.read_bytes()
    if b'"shapes"' not in content:
        return _fiftyone(parse_json(content), None) if re.search(rb'"label"\s*:', content) else None
    record = parse_json(content)
    answers: list[Answer] = [(flag, None) for flag, is_set in (record.get("flags") or {}).items() if is_set]
    for shape in record["shapes"]:
        points, (width, height) = shape["points"], (record["imageWidth"], record["imageHeight"])
        if shape.get("shape_type") == "circle":  # its centre, and a point on its rim
            (x, y), radius = points[0], math.dist(*points)
            points = [(max(x - radius, 0), max(y - radius, 0)), (min(x + radius, width), min(y + radius, height))]
        xs, ys = zip(*points, strict=True)
        answers.append((shape["label"], Box.around(xs, ys, (width, height))))
    return answers


def _yolo(file: Path, has_poses: bool) -> list[Answer] | None:
    """A line with more than the five or six numbers of a box is an outline, or a box and then its key points."""
    from globox import BoundingBox

    text, answers = file.read_text("utf-8-sig", "replace"), list[Answer]()
    if text.strip() and not re.match(r"\s*\d+([ \t]+-?\d[-\d.e]*){4,}\s*(\n|$)", text):
        return None
    for label, *words in filter(None, map(str.split, text.splitlines())):
        if len(numbers := [float(word) for word in words]) <= 5 or has_poses:
            numbers = BoundingBox.xywh_to_ltrb(numbers[:4])
        answers.append((label, Box.around(numbers[::2], numbers[1::2], SHARES)))
    return answers


def _yolo_names(source: Source) -> dict[str, str]:
    """The names of YOLO's class numbers, from Ultralytics' YAML or Darknet's list."""
    for file in chain(*map(source.files_named, ("*.y*ml", "*.names", "*.labels", "classes.txt"))):
        with _reading(file):
            content = yaml.load(text_of(file), yaml.BaseLoader) if file.suffix.endswith("ml") else None
            names = content.get("names") if isinstance(content, dict) else content or text_of(file).splitlines()
            if names:
                source.use(file)
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {str(number): str(name) for number, name in pairs}
    return {}
