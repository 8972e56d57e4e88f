"""Labels from paths. The tree's structure gives candidate patterns: one is used, and several are the user's choice."""

import posixpath
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import permutations
from typing import NamedTuple

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.candidates import candidates, in_names, is_series, start_of, unwrapped, words_in
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.masks import MASK_WORD
from traitshot.data.layouts.patterns import OR, Pattern
from traitshot.data.layouts.source import COMPANIONS, EXCLUDED, MASKS, SIDE_FILES, Source
from traitshot.data.layouts.tree import Folder, splits_in_paths, stem_of
from traitshot.data.names import HELD_OUT, is_generic, label_key, label_of, split_mentioned, split_named

MAX_VERSIONS = 8
PROGRAMS_AND_NOTES = {".py", ".pyc", ".ipynb", ".html", ".md", ".log"}


class Reading(NamedTuple):
    pattern: Pattern
    entries: list[Entry]

    @property
    def labels(self) -> set[str]:
        return {label_key(entry.label) for entry in self.entries if entry.label}

    @property
    def offer(self) -> str:
        return offer("--pattern", self.pattern.used, self.entries)


class Paths:
    """What the paths of a folder's photos say. `top` is the folder that holds the classes or the splits."""

    def __init__(self, source: Source, known: Collection[str]) -> None:
        self._source, self._known, self._uses_splits = source, known, source.layout != "folders"
        self.whole, split_of = Folder.of(source.photos), splits_in_paths(source.photos)
        self.top = unwrapped(self.whole, known, self._uses_splits)
        self.photos = [Entry(photo, split=split_of[photo] * self._uses_splits) for photo in source.photos]

    def reading(self, text: str) -> Reading:
        return Reading(pattern := Pattern(text, self.whole), pattern.applied(self.photos, self._known))

    def readings(self) -> tuple[list[Reading], bool]:
        """Those with a known label, or else with two classes, and whether the user must confirm even a single one."""
        if "{label}" in self._source.pattern:
            return [self.reading(self._source.pattern)], False
        top = self.top
        texts, is_doubtful = candidates(top) if self._uses_splits else ([f"{start_of(top)}{{label}}/**"], False)
        if self._source.layout == "splits":
            texts = texts[:1] if any(folder.holds_tests for folder in top.walk()) or top.splits else texts[:2][-1:]
        readings = list({tuple(own.entries): own for own in map(self.reading, texts)}.values())
        fitting = [own for own in readings if own.labels.intersection(self._known)]
        return fitting or [own for own in readings if len(own.labels) > 1] or readings[:1], is_doubtful


def read(source: Source) -> Listing | None:
    return read_folder(source, source.known_labels) if source.is_folder else None


def read_folder(source: Source, known: Collection[str]) -> Listing:
    """`known` has the keys of the labels that tables or earlier sources gave."""
    paths = Paths(source, known)
    if not source.needs_labels:
        return Listing("folders", "a folder of photos", paths.photos)
    readings, is_doubtful = paths.readings()
    if is_guessed := source.layout == "auto" and "{label}" not in source.pattern:
        if not is_doubtful:
            _refuse_leaks(paths.top, readings[0].entries, source)
        if is_doubtful or len(readings) > 1:
            raise TraitshotError(
                f"The folders in {source.path} do not show which are classes and which are splits. Add the pattern "
                "that is right, or call the folders of test photos 'test', or exclude some:"
                + "".join(f"\n  {own.offer}" for own in readings)
            )
    (pattern, entries), labels = readings[0], readings[0].labels
    if not labels and (named := in_names(paths.whole)) and len((other := paths.reading(named)).labels) > 1:
        source.notes.append(f"The files' names may hold labels. To use them, add {other.offer}")
    lying = {(entry.label, posixpath.basename(posixpath.dirname(entry.path))) for entry in entries if entry.label}
    deeper = {name for label, name in lying if label_of(name) != label and not split_mentioned(name)}
    if is_guessed and len(words_in(deeper)) > len({label for label, name in lying if name in deeper}):
        other = paths.reading(pattern.used.replace("{label}/**", "**/{label}/*"))
        source.notes.append(f"To learn the classes' sub-folders instead, add {other.offer}")
    kind = "a folder per class" if "{label}/" in pattern.used else "labels in names"
    how = f"{kind}, by the pattern {pattern.used!r}" if labels else "a folder of photos"
    has_splits = any(entry.split for entry in entries)
    how += ", with the splits that the paths name" * (has_splits and "{split}" not in how)
    if is_guessed and paths.top.path and is_series(labels) and not (has_splits or is_generic(paths.top.name)):
        # The folder around `day1` and `day2` may be the only class whose photos are readable.
        beside = "*/" * paths.top.path.count("/") + "{label}/**"
        pattern = Pattern(pattern.used + OR + beside, paths.whole)
    empty = _empty_classes(source, pattern) if labels else []
    return Listing("splits" if has_splits else "folders", how, entries, empty)


def offer(option: str, value: str, entries: Sequence[Entry]) -> str:
    """An option that is ready to paste, with the classes that it gives."""
    counts = Counter(entry.label for entry in entries if entry.label and entry.split not in HELD_OUT)
    shown = [f"{label!r} {count}" for label, count in sorted(counts.items())[:5]] + ["..."] * (len(counts) > 5)
    unlabelled = sum(not entry.label for entry in entries)
    others = {"held out": len(entries) - counts.total() - unlabelled, "unlabelled": unlabelled}
    rest = "".join(f"; {count} {kind}" for kind, count in others.items() if count)
    classes = "1 class" if len(counts) == 1 else f"{len(counts)} classes"
    return f"{option} {shlex.quote(value)}  ({classes}: {', '.join(shown)}{rest})"


def _refuse_leaks(top: Folder, entries: list[Entry], source: Source) -> None:
    """A model must not learn from test photos, or from one version of a photo when it is tested on another."""
    learned = {posixpath.dirname(e.path): e.label for e in entries if e.label and e.split not in HELD_OUT}
    labels = set(map(label_key, learned.values()))
    for folder in top.walk():
        for child in (child for child in folder.inner if folder.splits.get(child.name) in HELD_OUT):
            own = {learned[inner.path] for inner in child.walk() if inner.path in learned}
            if own - {label_of(child.name)} or (own and child.names & labels):
                raise TraitshotError(
                    f"{child.path!r} in {source.path} may hold test photos, but would be learned from. Put it "
                    "beside the training split, or exclude it. If there are no splits, use the layout 'folders'."
                )
        inner = [child for child in folder.inner if child.path in learned and child.name not in folder.splits]
        for first, second in permutations(inner if len(inner) <= MAX_VERSIONS else [], 2):
            if learned[first.path] == learned[second.path] and _holds_versions(second, first):
                raise TraitshotError(
                    f"{first.path!r} and {second.path!r} in {source.path} hold files of the same names, which may be "
                    "two versions of each photo and would make the accuracy look too high. Exclude one of the two. "
                    "If they are different photos, use the layout 'folders', or 'splits' if the data has splits."
                )


def _holds_versions(folder: Folder, originals: Folder) -> bool:
    """Any two folders that count from 1 repeat each other's names too."""
    stems, others = (set(map(stem_of, own.photos)) for own in (folder, originals))
    numbers = (re.findall(r"\d+", stem) for stem in others)
    is_count = not is_generic(originals.name) and all(own and int(own[-1]) <= 2 * len(others) for own in numbers)
    return len(stems) > 1 and stems <= others and not is_count


def _empty_classes(source: Source, pattern: Pattern) -> list[Entry]:
    """An entry for each folder that stands where a class would, but holds no photo."""
    emptied = [path for kind in (EXCLUDED, MASKS, COMPANIONS) for path in source.ignored.get(kind, [])]
    filled, held, entries = _suffixes_under(source.photos + emptied), _suffixes_under(source.contents.others), []
    for path, fault in source.contents.folders.items():
        if path in filled or path == "lost+found":
            continue
        (parent, name), suffixes = posixpath.split(path), held.get(path, set())
        is_other = split_named(name) or is_generic(name) or MASK_WORD.fullmatch(name.lower())
        is_project = suffixes and suffixes <= SIDE_FILES | PROGRAMS_AND_NOTES
        place = pattern.entry_of(f"{path}/*")
        is_placed = (not parent or parent in filled) and place.label == label_of(name)
        if is_placed and not (is_other or is_project):
            reason = fault or (f"it holds only {some(sorted(suffixes))} files" if suffixes else "it is empty")
            entries.append(place._replace(path=path, reason=reason))
        elif fault:
            raise TraitshotError(f"Cannot list {source.path / path}: {fault}. Mend it, or exclude it.")
        elif is_placed:
            source.ignore("folders without photos", [path])
    return entries


def _suffixes_under(paths: list[str]) -> dict[str, set[str]]:
    """Each folder that has one of these files at any depth, with their extensions."""
    under = defaultdict(set)
    for folder, suffix in {(posixpath.dirname(path), posixpath.splitext(path)[1].lower()) for path in paths}:
        while folder:
            under[folder].add(suffix or "extensionless")
            folder = posixpath.dirname(folder)
    return under
