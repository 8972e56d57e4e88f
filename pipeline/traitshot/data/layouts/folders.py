"""A folder per class, with or without split folders above, below or beside the classes."""

from collections.abc import Collection

from traitshot.core.errors import some
from traitshot.data.layouts import doubts
from traitshot.data.layouts.empty_classes import empty_classes
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.tree import Classes, Folder, repeated_names, splits_in_paths
from traitshot.data.names import (
    EVERYDAY,
    HELD_OUT,
    class_likeness,
    is_batch,
    is_generic,
    label_key,
    label_of,
    plain,
    split_mentioned,
    split_named,
    splits_among,
)


def read(source: Source) -> Listing | None:
    return read_folder(source) if source.path.is_dir() else None


def read_folder(source: Source) -> Listing:
    uses_splits = source.layout != "folders"
    top = _unwrapped(Folder.of(source.photos), source.known_labels, uses_splits)
    classes = _classes(top.inner, source) if source.needs_labels else {}
    if source.layout not in ("folders", "splits"):
        doubts.refuse_versions(classes, source)
    split_of = splits_in_paths(source.photos) if uses_splits else {}
    entries = {photo: Entry(photo, "", split_of.get(photo, "")) for photo in source.photos}
    for folder, (name, split) in classes.items():
        entries |= {photo: Entry(photo, label_of(name), own * uses_splits) for photo, own in folder.with_splits(split)}
    has_splits = any(entry.split for entry in entries.values())
    how = "a folder per class" if classes else "a folder of photos"
    how += f" inside {top.path!r}" * bool(top.path) + ", with split folders" * has_splits
    if not has_splits and (shared := sorted(set().union(*repeated_names(classes).values()))):
        how += f", whose sub-folders {some(shared, 3)} count as part of each class"
    empty = empty_classes(source, top, {folder: split for folder, (_, split) in classes.items()})
    return Listing("splits" if has_splits else "folders", how, list(entries.values()), empty)


def _unwrapped(folder: Folder, labels: Collection[str], stops_at_split: bool) -> Folder:
    """Archives unpack into a folder of their own. Step into a lone folder that holds the classes or the splits."""
    while len(folder.inner) == 1:
        only = folder.inner[0]
        is_split = stops_at_split and split_named(only.name) and not only.holds_splits
        is_class = label_key(only.name) in labels or (only.photos and len(_unwrapped(only, (), False).inner) < 2)
        if is_split or is_class or not only.holds_classes:
            break
        folder = only
    return folder


def _classes(folders: list[Folder], source: Source) -> Classes:
    if source.layout == "folders":
        return _without_splits(folders, source)
    splits = _splits(folders, source)
    if classes := _named_with_splits(folders, splits, source):
        return classes
    others = [folder for folder in folders if folder not in splits]
    doubts.refuse_flat_splits(splits, others, source)
    classes = _inside(splits, source.known_labels)
    classes |= _beside_splits(others, splits, classes, source) if splits else _without_splits(others, source)
    doubts.refuse_hidden_tests(classes, source)
    return classes


def _splits(folders: list[Folder], source: Source) -> dict[Folder, str]:
    """The folders that are splits. One that holds the same classes as its neighbours need only mention a split."""
    named, repeats = splits_among(folder.name for folder in folders), repeated_names(folders)
    hinted = {f: split_mentioned(f.name)[0] for f in folders if repeats[f] and not split_named(f.name)}
    splits = {f: named.get(f.name) or hinted.get(f, "") for f in folders}
    others = [folder for folder in folders if not splits[folder]]
    # Among other folders, one that has no class in common with any may be a class itself, as the vehicle `train` is.
    for folder in (f for f in folders if splits[f] and others and not repeats[f]):
        is_everyday = plain(folder.name) in EVERYDAY
        has_partner = any(splits[other] and other.holds_classes for other in folders if other is not folder)
        if folder.holds_splits or (is_everyday and not folder.holds_classes):
            splits[folder] = ""
        elif is_everyday and not has_partner and source.layout != "splits":
            if class_likeness(f.name for f in others) <= 0 and (len(others) < 2 or len(folder.class_names) > 1):
                raise doubts.ambiguous(folders, source)
            splits[folder] = ""
    return {folder: split for folder, split in splits.items() if split}


def _named_with_splits(folders: list[Folder], splits: dict[Folder, str], source: Source) -> Classes:
    """The classes, if the folders are named like `cat_train` and `cat_test`."""
    rests = {folder: split_mentioned(folder.name)[1] for folder in splits}
    if len(set(rests.values())) < 2 or not all(rest and not folder.class_names for folder, rest in rests.items()):
        return {}
    classes = {folder: (rests.get(folder, folder.name), splits.get(folder, "train")) for folder in folders}
    trained = {label_key(label) for label, split in classes.values() if split == "train"}
    if trained and trained.isdisjoint(map(label_key, rests.values())):  # `test1` and `test2` beside `control`
        raise doubts.flat_splits(splits, source)
    return classes


def _inside(splits: dict[Folder, str], labels: Collection[str]) -> Classes:
    """The classes in each split folder, or in its batches. A lone `images` or `unknown` is not a class."""
    held = [_unwrapped(split, labels, stops_at_split=False).inner for split in splits]
    labels = {*labels, *(label_key(child.name) for inner in held if len(inner) > 1 for child in inner)}
    classes: Classes = {}
    for folder, split in splits.items():
        inner = _unwrapped(folder, labels, stops_at_split=False).inner
        if all(is_batch(batch.name) and batch.class_names & labels for batch in inner):
            inner = [child for batch in inner for child in batch.inner]
        name = inner[0].name if len(inner) == 1 and label_key(inner[0].name) not in labels else ""
        if not (is_generic(name) or name == folder.name or plain(name) == "unknown" or split_named(name) == "test"):
            classes |= {child: (child.name, split) for child in inner}
    mentions = {folder: split_mentioned(folder.name) for folder in classes}
    if len(splits) > 1 and all(split == classes[f][1] and rest for f, (split, rest) in mentions.items()):
        return {folder: (rest, split) for folder, (split, rest) in mentions.items()}  # `train/cat_train`
    return classes


def _beside_splits(folders: list[Folder], splits: dict[Folder, str], classes: Classes, source: Source) -> Classes:
    """Folders beside the splits are a training split of another name, or classes, or no part of the data."""
    labels = {label_key(label) for label, _ in classes.values()}
    in_use = {split for _, split in classes.values()}
    has_training = "train" in in_use
    alike = [folder for folder in folders if folder.names & labels and label_key(folder.name) not in labels]
    if alike and (source.layout == "splits" or (len(folders) == 1 and alike[0].class_names and not has_training)):
        return _inside(dict.fromkeys(alike, "train"), labels)
    if alike and not (has_training and in_use.intersection(HELD_OUT)):
        raise doubts.ambiguous(alike, source)
    if labels and not any(label_key(folder.name) in labels for folder in folders):
        if folders and not has_training and source.layout != "splits":  # they test none of the classes beside them
            raise doubts.ambiguous(splits, source)
        return {}
    return {f: (label, "") for f, (label, _) in _without_splits(folders, source).items() if f not in alike}


def _without_splits(folders: list[Folder], source: Source) -> Classes:
    """The folders as classes, unless some of them seem to hold classes instead."""
    if len(folders) == 1 and is_generic(folders[0].name) and label_key(folders[0].name) not in source.known_labels:
        return {}
    doubtful = [] if source.layout == "folders" else doubts.holding_classes(folders)
    if doubtful and source.layout != "splits":
        raise doubts.ambiguous(doubtful, source)
    inner = _inside(dict.fromkeys(doubtful, "train"), source.known_labels)
    return inner | {folder: (folder.name, "") for folder in folders if folder not in doubtful}
