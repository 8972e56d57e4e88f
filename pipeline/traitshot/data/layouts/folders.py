"""A folder per class, with or without split folders above, below or beside the classes."""

from collections import Counter
from collections.abc import Collection

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.empty_classes import empty_classes
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.tree import Folder, splits_in_paths
from traitshot.data.names import (
    EVERYDAY,
    HELD_OUT,
    is_batch,
    is_generic,
    is_usual_class,
    label_key,
    label_of,
    plain,
    split_mentioned,
    split_named,
    splits_among,
)

# Each folder whose photos have one label, with that label and their split.
Classes = dict[Folder, tuple[str, str]]


def read(source: Source) -> Listing | None:
    return read_folder(source) if source.path.is_dir() else None


def read_folder(source: Source) -> Listing:
    uses_splits = source.layout != "folders"
    top = _unwrapped(Folder.of(source.photos), source.known_labels, uses_splits)
    classes = _classes(top, source) if source.needs_labels else {}
    if uses_splits:
        _refuse_hidden_tests(classes, source)
    split_of = splits_in_paths(source.photos) if uses_splits else {}
    entries = {photo: Entry(photo, "", split_of.get(photo, "")) for photo in source.photos}
    for folder, (label, split) in classes.items():
        entries |= {
            photo: Entry(photo, label_of(label), own if uses_splits else "") for photo, own in folder.with_splits(split)
        }
    has_splits = any(entry.split for entry in entries.values())
    how = "a folder per class" if classes else "a folder of photos"
    how += f" inside {top.path!r}" * bool(top.path) + ", with split folders" * has_splits
    empty = empty_classes(source, top, {folder: split for folder, (_, split) in classes.items()})
    return Listing("splits" if has_splits else "folders", how, list(entries.values()), empty)


def _unwrapped(folder: Folder, labels: Collection[str], stops_at_split: bool) -> Folder:
    """Archives unpack into a folder of their own. Step into a lone folder that holds the classes or the splits."""
    while len(folder.inner) == 1:
        only = folder.inner[0]
        is_split = stops_at_split and split_named(only.name) and len(set(splits_among(only.children).values())) < 2
        is_class = label_key(only.name) in labels or (only.photos and len(_unwrapped(only, (), False).inner) < 2)
        if is_split or is_class or not only.holds_classes:
            break
        folder = only
    return folder


def _classes(top: Folder, source: Source) -> Classes:
    splits = {} if source.layout == "folders" else _splits(top, source)
    if not splits:
        return _without_splits(top.inner, source)
    if not any(folder.holds_classes for folder in splits):
        rests = {folder: split_mentioned(folder.name)[1] for folder in splits}
        if len(set(rests.values())) > 1 and not any(split_named(folder.name) for folder in splits):
            return {f: (rests.get(f, f.name), splits.get(f, "train")) for f in top.inner}  # `cat_train`, `dog_test`
        if len(top.inner) > 1 and (len(top.inner) - len(splits) < 2 or "train" in splits.values()):
            raise TraitshotError(
                f"{some(folder.name for folder in splits)} in {source.root / top.path} hold images but no classes. "
                "Put the images in a sub-folder for each class, or give a table of path and label. "
                "If these folders are classes, use the layout 'folders'."
            )
    classes = _inside(splits, source.known_labels)
    return classes | _beside_splits([folder for folder in top.inner if folder not in splits], classes, source)


def _beside_splits(folders: list[Folder], classes: Classes, source: Source) -> Classes:
    """Folders beside the splits are a training split of another name, or classes, or no part of the data."""
    labels = {label_key(label) for label, _ in classes.values()}
    in_use = {split for _, split in classes.values()}
    has_training = "train" in in_use
    alike = [folder for folder in folders if folder.class_names & labels]
    if alike and (source.layout == "splits" or (len(folders) == 1 and not has_training)):
        return _inside(dict.fromkeys(alike, "train"), labels)
    if alike and not (has_training and in_use.intersection(HELD_OUT)):
        raise _ambiguous(alike, source)
    if has_training and not any(label_key(folder.name) in labels for folder in folders):
        return {}
    return {f: (label, "") for f, (label, _) in _without_splits(folders, source).items() if f not in alike}


def _splits(top: Folder, source: Source) -> dict[Folder, str]:
    """The sub-folders that are splits. One that holds the same classes as its neighbours need only mention a split."""
    named, repeats = splits_among(folder.name for folder in top.inner), _repeated_names(top.inner)
    splits = {f: named.get(f.name) or (split_mentioned(f.name)[0] if repeats[f] else "") for f in top.inner}
    splits = {folder: split for folder, split in splits.items() if split}
    others = [folder for folder in top.inner if folder not in splits]
    # Among other folders, a `train` with no class in common with them may be the vehicle.
    for folder in [f for f in splits if others and plain(f.name) in EVERYDAY and not repeats[f]]:
        has_partner = any(other.holds_classes for other in splits if other is not folder)
        if not folder.holds_classes or {split_named(name) for name in folder.children} >= {"train", "test"}:
            del splits[folder]
        elif not has_partner and source.layout != "splits":
            if len(others) == 1 or (len(folder.class_names) > 1 and not any(f.class_names for f in others)):
                raise _ambiguous(top.inner, source)
            del splits[folder]
    return splits


def _inside(splits: dict[Folder, str], labels: Collection[str]) -> Classes:
    """The classes in each split folder. A lone `images` or `unknown` in one split is not a class."""
    labels = {*labels, *(label_key(inner.name) for split in splits if len(split.inner) > 1 for inner in split.inner)}
    classes: Classes = {}
    for folder, split in splits.items():
        inner = _unwrapped(folder, labels, stops_at_split=False).inner
        name = inner[0].name if len(inner) == 1 and label_key(inner[0].name) not in labels else ""
        if not (is_generic(name) or name == folder.name or plain(name) == "unknown" or split_named(name) == "test"):
            classes |= {child: (child.name, split) for child in inner}
    return classes


def _without_splits(folders: list[Folder], source: Source) -> Classes:
    """The folders as classes, unless some of them seem to hold classes instead."""
    if len(folders) == 1 and is_generic(folders[0].name) and label_key(folders[0].name) not in source.known_labels:
        return {}
    doubtful = [] if source.layout == "folders" else _holding_classes(folders)
    if doubtful and source.layout != "splits":
        raise _ambiguous(doubtful, source)
    inner = _inside(dict.fromkeys(doubtful, "train"), source.known_labels)
    return inner | {folder: (folder.name, "") for folder in folders if folder not in doubtful}


def _holding_classes(folders: list[Folder]) -> list[Folder]:
    """Folders that look like splits of any name: they repeat one another's sub-folders, or those beside them.

    So does a whole data set beside other folders: one called `images`, or the only one with splits inside.
    """
    repeats = _repeated_names(folders)
    with_splits = [folder for folder in folders if any(map(split_named, folder.children))]
    doubtful = [
        f for f in folders if len(f.class_names) > 1 and (repeats[f] > 1 or is_generic(f.name) or with_splits == [f])
    ]
    # Splits are few. Many folders with the same few inside are classes, unless they are numbered, as patients are.
    is_many = len(doubtful) > 4 and not any(is_batch(f.name) or f.name[-1].isdigit() for f in doubtful)
    return [] if is_many or any(is_usual_class(folder.name) for folder in doubtful) else doubtful


def _repeated_names(folders: list[Folder]) -> dict[Folder, int]:
    """How many of the classes inside each folder are also inside another, or are another's name."""
    uses = Counter(name for folder in folders for name in {label_key(folder.name), *folder.class_names})
    return {folder: sum(uses[name] > 1 for name in folder.class_names) for folder in folders}


def _refuse_hidden_tests(classes: Classes, source: Source) -> None:
    """Test photos may lie inside a training split, or under any name beside each class's `train`."""
    labels = {label_key(label) for label, _ in classes.values()}
    nested, partners = [], []
    for folder in (folder for folder, (_, split) in classes.items() if split == "train"):
        inner = [folder] if folder.class_names & labels - {label_key(folder.name)} else folder.inner
        nested += [f for f in inner if split_named(f.name) in HELD_OUT]
    for folder in (folder for folder, (_, split) in classes.items() if not split):
        if {split_mentioned(f.name)[0] for f in folder.inner} == {"train", ""} and any(
            map(split_named, folder.children)
        ):
            partners.append(next(f for f in folder.inner if not split_mentioned(f.name)[0]))
    if hidden := nested or (partners if len(partners) > 1 else []):
        raise TraitshotError(
            f"{some((f.path for f in hidden), 3)} in {source.root} may hold test photos, but would be learned from. "
            "Call such a folder 'test' and put it beside the training split, or exclude it. "
            "If there are no splits, use the layout 'folders'."
        )


def _ambiguous(folders: list[Folder], source: Source) -> TraitshotError:
    return TraitshotError(
        f"{some(folder.path for folder in folders)} in {source.root} could be splits or classes. "
        "Name splits 'train', 'val' and 'test', or set the layout: 'folders' takes these folders as classes, "
        "and 'splits' learns from the classes inside them."
    )
