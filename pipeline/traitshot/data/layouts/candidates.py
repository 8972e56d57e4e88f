"""The patterns that a tree of folders allows, judged by its structure and the names of splits alone."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from traitshot.data.layouts.patterns import OR, literal
from traitshot.data.layouts.tree import Folder, stem_of
from traitshot.data.names import (
    HELD_OUT,
    is_generic,
    label_key,
    may_be_a_class,
    split_mentioned,
    split_word,
    without_split,
)

NUMBERED_NAME = re.compile(r"(.*?[^\W\d_])([\W_]*)\d[\d\W_]*")

Level = list[tuple[str, Folder]]  # folders that may be the classes, each after the pattern of the path that leads to it


def unwrapped(folder: Folder, known: Collection[str], stops_at_split: bool) -> Folder:
    """Archives unpack into a folder of their own. Step into a lone folder that holds the classes or the splits."""
    while len(folder.inner) == 1:
        (only,) = folder.inner
        is_class = label_key(only.name) in known or (only.photos and len(unwrapped(only, (), False).inner) < 2)
        if (stops_at_split and only.name in folder.splits) or is_class or not only.names:
            break
        folder = only
    return folder


def start_of(folder: Folder) -> str:
    return literal(posixpath.join(folder.path, ""))


def candidates(top: Folder) -> tuple[list[str], bool]:
    """The patterns that the folders allow, and whether the user must confirm even a single one."""
    start, split_of = start_of(top), top.splits
    splits = [folder for folder in top.inner if folder.name in split_of]
    if len(splits) < len(top.inner):  # a `train` of photos beside `bus` is a class
        splits = [f for f in splits if f.names or split_of[f.name] != "train" or not may_be_a_class(f.name)]
    others = [folder for folder in top.inner if folder not in splits]
    as_classes = list(_at_each_depth([(start, folder) for folder in top.inner]))
    if not splits:
        return as_classes or [""], False
    trained = {without_split(folder.name) for folder in top.inner if split_of.get(folder.name) not in HELD_OUT}
    rests = {without_split(folder.name) for folder in splits if not folder.names}
    if len(rests) > 1 and rests <= trained:  # `cat_train` and `cat_test`
        named = (f"{start}{_with_label(folder.name, '{split}')}/**" for folder in splits)
        return [OR.join([*dict.fromkeys(named), f"{start}{{label}}/**"])], False

    inside = [own for folder in splits for own in _classes_in(f"{start}{{split}}/", folder, splits)]
    labels = {label_key(folder.name) for _, folder in inside}
    beside = OR.join([*(f"{start_of(folder)}**" for folder in splits), f"{start}{{label}}/**"])
    readings = list(_at_each_depth(inside)) or [""]
    has_training = any(split_of[folder.name] == "train" for folder in splits if folder.names)
    if any(label_key(folder.name) in labels for folder in others):
        return [f"{text}{OR}{beside}" for text in readings], False
    if not others or (has_training and top.holds_tests):
        return readings, False
    is_test = not any(map(may_be_a_class, names := [f.name for f in splits])) and "train" not in map(
        split_of.get, names
    )
    if is_test and not inside and len(others) > 1 and not is_series(names):
        return [beside, *as_classes[1:]], False
    alike = [(f"{start}*/", child) for folder in others if folder.names & labels for child in folder.inner]
    if is_test and alike and len(others) == 1 and not is_series(labels):  # the training split, under any name
        return [_labelled(inside + alike)], False
    rivals = [_labelled(inside + alike)] if alike else [f"{readings[0]}{OR}{beside}"] * (not has_training)
    return [*rivals, *readings * has_training, as_classes[0]], top.holds_tests or not inside


def words_in(names: Iterable[str]) -> set[str]:
    """What tells the names apart, other than numbers: `day1` and `day2` are one word, and `2024` is none."""
    return {re.sub(r"[\W\d_]", "", name.casefold()) for name in names} - {""}


def is_series(names: Collection[str]) -> bool:
    return len(set(names)) > 1 == len(words_in(names)) and all(words_in([name]) for name in names)


def _classes_in(start: str, split: Folder, splits: list[Folder]) -> Level:
    """A split's classes may lie in a lone folder, if that is called `images` or every split has one."""
    while len(split.inner) == 1 and (only := split.inner[0]).names:
        if not (is_generic(only.name) or only.name == split.name or all(len(own.inner) < 2 for own in splits)):
            break
        start, split = f"{start}{literal(only.name)}/", only
    return [(start, folder) for folder in split.inner] if split.names or _is_class(split, splits) else []


def _is_class(split: Folder, splits: list[Folder]) -> bool:
    """Whether the lone `train` in `train` is a class, as it is if another split has it too."""
    return any(label_key(folder.name) in own.names for folder in split.inner for own in splits)


def _at_each_depth(outermost: Level) -> Iterator[str]:
    """The outermost folders may be the classes, and so may deeper ones that recur in other folders or splits."""
    if not outermost:
        return
    yield _labelled(level := outermost)
    photos = _size(level)
    while below := [own for start, folder in level for own in _below(f"{start}*/", folder)]:
        holders = [folder for _, folder in level if folder.holds_splits]
        if len(holders) == 1 and len({name for split in holders[0].inner for name in split.names}) > 1:
            yield from candidates(holders[0])[0]  # a whole data set, beside its `figures`
            return
        names = [name for _, name in {_place(folder) for _, folder in below} if name]
        uses, above = Counter(names), {label_key(folder.name) for _, folder in level}
        recurring = {name for name in names if uses[name] > 1 or name in above}
        is_wide = 2 * _size(below) > photos and (
            2 * sum(map(uses.__getitem__, recurring)) >= len(names)
            # Each line may have defects of its own, beside a large `good`.
            or (len(words_in(names)) > len(above) and 4 * _size(_called(recurring, below)) >= photos)
        )
        # One that is called `images`, or is one of a numbered series, is less likely a class.
        is_wrapped = any(is_generic(folder.name) and len(folder.names) > 1 for _, folder in level)
        is_wrapped |= is_series(above) and not is_series(names)
        is_tested = _size(below) == photos and _are_kinds(below, level)
        if len(uses) > 1 and (is_wide or is_wrapped or is_tested or len(above & uses.keys()) > 1):
            yield _labelled(below + _called(uses, level))
        level = below
    innermost = [(start, own) for start, folder in outermost for own in _innermost(folder)]
    if _are_kinds(innermost, outermost):
        texts = {f"{start}**/{{label}}/{'*' if own.photos else '{split}/*'}" for start, own in innermost}
        yield OR.join(sorted(texts, reverse=True))


def _are_kinds(inner: Level, outer: Level) -> bool:
    """Whether these folders divide the outer ones further, and most lie in several splits, as a patient would not."""
    places = Counter(_place(folder) for _, folder in inner for _ in range(1 + folder.holds_tests))
    names = [name for (_, name), splits in places.items() if splits > 1]
    return 2 * len(names) >= len(places) and len(words_in(names)) > len({label_key(f.name) for _, f in outer})


def _size(level: Level) -> int:
    return sum(folder.size for _, folder in level)


def _called(names: Collection[str], level: Level) -> Level:
    return [(start, folder) for start, folder in level if label_key(folder.name) in names]


def _innermost(folder: Folder) -> list[Folder]:
    return [own for _, child in _below("", folder) for own in _innermost(child)] or [folder]


def _place(folder: Folder) -> tuple[tuple[str, ...], str]:
    """The folders above this one, but for splits, and its name if that may be a label."""
    *above, name = map(label_key, folder.path.split("/"))
    is_label = not is_generic(name) and [name] != above[-1:]
    return tuple(own for own in above if not split_mentioned(own)), name * is_label


def _below(start: str, folder: Folder) -> Iterator[tuple[str, Folder]]:
    for child in folder.inner:
        if folder.holds_tests and child.name in folder.splits:
            yield from _below(start + ("*/" if "{split}" in start else "{split}/"), child)
        else:
            yield start, child


def _labelled(level: Level) -> str:
    """The pattern that takes these folders as the classes."""
    repeat_split = all("{split}" in start and split_word(f.name) and without_split(f.name) for start, f in level)
    texts = set()
    for start, folder in level:
        name = _with_label(folder.name, split_word(folder.name)) if repeat_split else "{label}"  # `train/cat_train`
        texts |= {f"{start}{name}/**", *[f"{start}{name}/{{split}}/**"] * (folder.holds_tests and "{" not in start)}
    return OR.join(sorted(texts, key=lambda text: (-text.count("/"), "{split}" not in text, text)))


def _with_label(name: str, split: str) -> str:
    """`cat_train` as `{label}_` and then `split`."""
    before, _, after = name.rpartition(split_word(name))
    if label := before.rstrip(" _-.("):
        return f"{{label}}{literal(before.removeprefix(label))}{split}{'*' * bool(after)}"
    return f"{split}{literal(after.removesuffix(after.lstrip(' _-.')))}{{label}}"


def in_names(whole: Folder) -> str:
    """The pattern of names such as `cat.12.jpg` and `red-!-3.jpg`, if most photos outside a test split have one."""
    photos = [photo for photo, split in whole.with_splits() if split not in HELD_OUT]
    found = [own for photo in photos if (own := NUMBERED_NAME.fullmatch(stem_of(photo))) and own[2]]
    if 2 * len(found) <= len(photos) or 2 * len({own[1] for own in found}) > len(found):
        return ""
    ((separator, _),) = Counter(own[2] for own in found).most_common(1)
    return f"{'**/' * bool(whole.children)}{{label}}{literal(separator)}*"
