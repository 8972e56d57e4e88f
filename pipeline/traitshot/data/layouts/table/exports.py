"""Annotation tools' files: COCO, CVAT and FiftyOne for a whole set, and VOC, YOLO and LabelMe for each photo."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import yaml

from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.parsing import parse_json
from traitshot.data.layouts.entry import NO_CLASS, Box, Entry
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.cells import Answer
from traitshot.data.layouts.tree import closest, stem_of
from traitshot.data.names import label_of
from traitshot.data.sheets import text_of

if TYPE_CHECKING:
    from globox import Annotation, BoundingBox

BACKGROUND = "background"
CVAT_AREAS = {"mask": ("left", "top", "width", "height"), "ellipse": ("cx", "cy", "rx", "ry")}

Answers = dict[str, list[Answer]]  # by photo


def read_export(file: Path) -> Answers | None:
    """What a file says of the photos that it lists, or None if it is of none of these tools."""
    if file.suffix.lower() == ".xml":
        with _reading(file):
            images = ElementTree.parse(file).findall("image[@name]")
            return {image.attrib["name"]: _cvat(image) for image in images} or None
    if file.suffix.lower() != ".json" or not re.match(r"\s*\{", text := text_of(file)):
        return None
    if all(f'"{key}"' in text for key in ("images", "annotations", "categories")):
        from globox import AnnotationSet

        with _reading(file):
            return {own.image_id: _boxes(own) for own in AnnotationSet.from_coco(file)}
    if re.search(r'"labels"\s*:\s*\{', text):
        with _reading(file):
            content = parse_json(text)
            return {name: _fiftyone(own, content.get("classes")) for name, own in content["labels"].items()}
    return None


def read_sidecars(source: Source) -> tuple[Answers, list[Path]]:
    """What the files that are named after photos say of them, and those files. Other notes on photos are left."""
    called, found, files = defaultdict(list), Answers(), {}
    for photo in source.photos:
        called[stem_of(photo)].append(photo)
    for path in source.contents.others:
        file, suffix = source.root / path, posixpath.splitext(path)[1].lower()
        if suffix in (".xml", ".json", ".txt") and (photo := closest(path, called.get(stem_of(path), []))):
            with _reading(file):
                answers = {".xml": _voc, ".json": _labelme, ".txt": _yolo}[suffix](file)
            if answers is not None and not found.get(photo):
                found[photo], files[photo] = answers, file
    if not any(found.values()):
        return {}, []
    if numbered := [photo for photo, file in files.items() if file.suffix.lower() == ".txt"]:
        names = _yolo_names(source)
        found |= {photo: [(names.get(label, label), box) for label, box in found[photo]] for photo in numbered}
    return found, list(files.values())


def entries_of(found: Answers, multi_label: bool) -> list[Entry]:
    """A photo without a box shows no class. That is a class of its own only where the boxes are all of one."""
    has_one_class = len({label for own in found.values() for label, box in own if box}) == 1
    is_tagged = any(box is None for own in found.values() for _, box in own)
    nothing = "" if is_tagged else NO_CLASS if multi_label else BACKGROUND * has_one_class
    return [
        Entry(path, label_of(label), box=box)
        for path, own in found.items()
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


def _box(box: "BoundingBox", frame: tuple[float, float] | None) -> Answer:
    return box.label, Box(box.xmin, box.ymin, box.xmax, box.ymax, frame)


def _boxes(annotation: "Annotation") -> list[Answer]:
    return [_box(box, annotation.image_size) for box in annotation.boxes]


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
    label = value["label"] if isinstance(value, dict) else value
    return [] if label is None else [(classes[label] if classes and isinstance(label, int) else str(label), None)]


def _voc(file: Path) -> list[Answer] | None:
    from globox import Annotation

    return _boxes(Annotation.from_xml(file)) if b"<annotation" in file.read_bytes() else None


def _labelme(file: Path) -> list[Answer] | None:
    from globox import Annotation

    content = file.read_bytes()
    if b'"shapes"' in content:
        return _boxes(Annotation.from_labelme(file, include_poly=True))
    return _fiftyone(parse_json(content), None) if re.search(rb'"label"\s*:', content) else None


def _yolo(file: Path) -> list[Answer] | None:
    """An outline's line has more than the five or six numbers of a box."""
    from globox import BoundingBox

    text, answers = file.read_text("utf-8-sig", "replace"), list[Answer]()
    if text.strip() and not re.match(r"\s*\d+([ \t]+-?\d[-\d.e]*){4,}\s*(\n|$)", text):
        return None
    for line in filter(str.strip, text.splitlines()):
        label, *numbers = line.split()
        if len(numbers) > 5:
            answers.append((label, Box.around([*map(float, numbers[::2])], [*map(float, numbers[1::2])], (1, 1))))
        else:
            answers.append(_box(BoundingBox.from_yolo(line, image_size=(1, 1), conf_last=True), (1, 1)))
    return answers


def _yolo_names(source: Source) -> dict[str, str]:
    """The names of YOLO's class numbers, from Ultralytics' YAML or Darknet's list."""
    for file in source.files_named("*.y*ml") + source.files_named("*.names") + source.files_named("classes.txt"):
        with _reading(file):
            content = yaml.load(text_of(file), yaml.BaseLoader) if file.suffix.endswith("ml") else None
            names = content.get("names") if isinstance(content, dict) else content or text_of(file).splitlines()
            if names:
                source.use(file)
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {str(number): str(name) for number, name in pairs}
    return {}
