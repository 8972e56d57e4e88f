"""How a folder's tables go together with its sub-folders, and with the photos that no table lists."""

import posixpath
from collections import Counter

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts import folders
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.names import HELD_OUT, is_unsorted, label_key


def with_unlisted(listing: Listing, source: Source, split_of: dict[str, str], names_training: bool) -> Listing:
    """Add the folder's other photos. They have no label, unless they lie in folders named after the classes.

    Where a table `names_training` photos, one that it omits may be a mistyped test photo, and is not learned from.
    """
    listed, paths = listing.entries, {entry.path for entry in listing.entries}
    unlisted = [Entry(photo, "", split_of[photo]) for photo in source.photos if photo not in paths]
    whole = listing._replace(entries=listed + unlisted)
    labelled = [entry for entry in listed if entry.label]
    agreeing = [entry for entry in labelled if label_key(entry.label) in _folders_of(entry)]
    if follows_folders := 2 * len(agreeing) > len(labelled):
        _refuse_slips(labelled, agreeing, source)
    spelling = {label_key(entry.label): entry.label for entry in labelled}
    names = {name for entry in unlisted for name in _folders_of(entry) if not is_unsorted(name)}
    # Numbered folders may be shards, whose names equal numbered labels by chance.
    has_shards = any(name.isdigit() for entry in labelled for name in _folders_of(entry))
    are_classes = follows_folders or (bool(names & spelling.keys()) and not has_shards)
    if not source.needs_labels or (labelled and not (names and are_classes)):
        return whole

    by_folder = folders.read_folder(source, {*source.known_labels, *spelling})
    found = {entry.path: entry for entry in by_folder.entries}
    if labelled and not any(label_key(entry.label) in spelling for entry in by_folder.entries):
        return whole

    def completed(entry: Entry) -> Entry:
        own = found.get(entry.path, entry)
        label = spelling.get(label_key(own.label), own.label)
        return entry._replace(label=label, split=entry.split or own.split, group=entry.group or own.group)

    entries = listed if labelled else list(map(completed, listed))
    entries = entries + [completed(own) if own.split in HELD_OUT or not names_training else own for own in unlisted]
    how = listing.how + f", and {by_folder.how} where no table has a label" * (entries != whole.entries)
    return Listing(listing.layout, how, entries, by_folder.empty_classes)


def _folders_of(entry: Entry) -> list[str]:
    return [label_key(name) for name in entry.path.split("/")[:-1]]


def _refuse_slips(labelled: list[Entry], agreeing: list[Entry], source: Source) -> None:
    """Where the labels repeat the folders' names, a lone label that is no folder's name is a slip of the hand."""
    uses, classes = Counter(entry.label for entry in labelled), {entry.label for entry in agreeing}
    class_folders = {posixpath.dirname(entry.path) for entry in agreeing}
    for entry in labelled:
        if uses[entry.label] == 1 and entry.label not in classes and posixpath.dirname(entry.path) in class_folders:
            raise TraitshotError(
                f"{some(sorted(source.used), 2)} in {source.root} gives {entry.path!r} the label {entry.label!r}, "
                "which no folder and no other row has. Mend the label, or give the table as the data if it is right."
            )
