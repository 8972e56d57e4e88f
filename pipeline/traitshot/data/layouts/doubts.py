"""Folders that could be read in two ways, of which the wrong one would spoil the model."""

import re
from collections.abc import Iterable
from itertools import permutations
from pathlib import PurePosixPath

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.tree import Classes, Folder, repeated_names
from traitshot.data.names import HELD_OUT, class_likeness, is_batch, is_generic, is_only_a_split, label_key, plain

MAX_SPLITS = 4
MAX_VERSIONS = 8
ORIGINALS = re.compile("(image|img|photo|picture|(original|raw|rgb|colou?r)(image|photo)?)s?")


def ambiguous(folders: Iterable[Folder], source: Source) -> TraitshotError:
    return TraitshotError(
        f"{some(folder.path for folder in folders)} in {source.root} could be splits or classes. "
        "Name splits 'train', 'val' and 'test', or set the layout: 'folders' takes these folders as classes, "
        "and 'splits' learns from the classes inside them."
    )


def flat_splits(folders: Iterable[Folder], source: Source) -> TraitshotError:
    return TraitshotError(
        f"{some(folder.path for folder in folders)} in {source.root} could be splits that hold images but no "
        "classes. Put their images in a sub-folder for each class, give a table of path and label, or exclude "
        "them. If they are classes, use the layout 'folders'."
    )


def holding_classes(folders: list[Folder]) -> list[Folder]:
    """Folders that may be splits of any name, or whole data sets, rather than classes.

    They repeat their neighbours' sub-folders, or are called `images`, or alone have splits inside.
    Where the sub-folders are named after familiar things, one repeat is enough, and so is a name such as `day1`.
    """
    repeats, with_splits = repeated_names(folders), [folder for folder in folders if folder.splits]
    doubtful = [
        f
        for f in folders
        if len(f.class_names) > 1 and (len(repeats[f]) > 1 or is_generic(f.name) or with_splits == [f])
    ] or [f for f in folders if (repeats[f] or class_likeness([f.name]) < 0) and class_likeness(f.class_names) == 1]
    # Splits are few, unless they are numbered as folds are, and they are not named after things.
    is_many = sum(not (is_batch(f.name) or f.name[-1].isdigit()) for f in doubtful) > MAX_SPLITS
    outside = class_likeness(f.name for f in doubtful) - all(len(f.name) == 1 for f in doubtful)  # such as `A` and `B`
    inside = class_likeness(name for folder in doubtful for name in folder.class_names)
    return [] if is_many or outside == 1 or outside > inside else doubtful


def refuse_flat_splits(splits: dict[Folder, str], others: list[Folder], source: Source) -> None:
    """Where no split holds classes, only a folder such as `test_images` beside the classes is beyond doubt."""
    if not splits or len(splits) + len(others) < 2 or any(folder.holds_classes for folder in splits):
        return
    is_settled = source.layout == "splits" or all(is_only_a_split(folder.name) for folder in splits)
    if len(others) < 2 or "train" in splits.values() or not is_settled:
        raise flat_splits(splits, source)


def refuse_hidden_tests(classes: Classes, source: Source) -> None:
    """Test photos may lie inside a training split, or in sub-folders of any name inside the classes."""
    labels, hidden = {label_key(label) for label, _ in classes.values()}, []
    for folder in (folder for folder, (_, split) in classes.items() if split == "train"):
        if folder.class_names & labels - {label_key(folder.name)} and is_only_a_split(folder.name):
            hidden.append(folder)
        hidden += [child for child in folder.inner if folder.splits.get(child.name) in HELD_OUT]
    whole = [folder for folder, (_, split) in classes.items() if not split and len(folder.inner) > 1]
    if hidden := hidden or _beside_training(whole) or _same_small_share(whole):
        raise TraitshotError(
            f"{some((f.path for f in hidden), 3)} in {source.root} may hold test photos, but would be learned from. "
            "Call such a folder 'test' and put it beside the training split, or exclude it. "
            "If there are no splits, use the layout 'folders'."
        )


def refuse_versions(classes: Classes, source: Source) -> None:
    """With `cat/images/1.jpg` and `cat/annotated/1.jpg`, a model could learn from one and be tested on the other."""
    for folder in classes:
        inner = [child for child in folder.inner if child.name not in folder.splits]
        for first, second in permutations(inner if len(inner) <= MAX_VERSIONS else [], 2):
            if _holds_versions(second, first):
                raise TraitshotError(
                    f"{first.path!r} and {second.path!r} in {source.root} hold files of the same names, which may be "
                    "two versions of each photo and would make the accuracy look too high. Exclude one of the two. "
                    "If they are different photos, use the layout 'folders', or 'splits' if the data has splits."
                )


def _holds_versions(folder: Folder, originals: Folder) -> bool:
    """Batches and views repeat one another's file names too, and so do any two folders that count from 1."""
    stems, others = ({PurePosixPath(photo).stem for photo in own.photos} for own in (folder, originals))
    if len(stems) < 2 or not stems <= others:
        return False
    if ORIGINALS.fullmatch(plain(originals.name)):
        return True
    numbers = [re.findall(r"\d+", stem) for stem in others]
    is_count = all(own and int(own[-1]) <= 2 * len(others) for own in numbers)
    return not is_count and class_likeness([folder.name]) >= 0


def _beside_training(classes: list[Folder]) -> list[Folder]:
    """The sub-folders that stand beside a `train` in several classes, where none is called a test split."""
    halved = [folder for folder in classes if set(folder.splits.values()) == {"train"}]
    return [f for folder in halved for f in folder.inner if f.name not in folder.splits] if len(halved) > 1 else []


def _same_small_share(classes: list[Folder]) -> list[Folder]:
    """Sub-folders of one unknown name that take the same small share of each class, as a script's 80/20 split does."""
    few = [folder for folder in classes if len(folder.inner) < MAX_SPLITS and not folder.splits]
    smallest = [min(folder.inner, key=lambda child: child.size) for folder in few]
    names = {child.name for child in smallest}
    if len(few) < max(2, len(classes)) or len(names) > 1 or class_likeness(names):
        return []
    shares = [child.size / max(f.size for f in folder.inner) for child, folder in zip(smallest, few, strict=True)]
    return smallest if max(shares) <= 0.5 and max(shares) - min(shares) <= 0.15 else []
