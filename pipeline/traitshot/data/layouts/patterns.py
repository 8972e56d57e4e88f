"""A pattern gives the parts of a path their roles, as in `{split}/{label}/**` or `{label}-!-*`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

from traitshot.core.errors import TraitshotError
from traitshot.data.layouts.entry import Entry
from traitshot.data.layouts.tree import Folder
from traitshot.data.names import HELD_OUT, SPLIT_OF, composed, is_generic, is_unsorted, label_key, label_of, split_named

OR = " | "
TOKEN = re.compile(r"(\{\w*\}|\*\*/?|[*?])")
WILDCARDS = {"**/": "(?:[^/]*/)*?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
LETTER = r"[^\W\d_]"
# In a file's name, `wing_nut_2024_7` has the label `wing_nut`: the longest that ends in a letter, or else the shortest.
ROLES = {"label": f"[^/]*{LETTER}|[^/]+?", "group": "[^/]+"}
SPLIT_WORD = f"(?:(?<!{LETTER})|(?-i:(?=[A-Z])))(?:{'|'.join(SPLIT_OF)})(?-i:(?![a-z]))"


class Pattern:
    """Alternatives stand between bars, and the first that fits a path counts. `top` holds the photos to be read."""

    def __init__(self, text: str, top: Folder) -> None:
        self._splits = {composed(name): split for folder in top.walk() for name, split in folder.splits.items()}
        self._alternatives = {own: self._compiled(own) for own in map(str.strip, text.split("|"))}
        self._used: set[str] = set()
        # Where `{label}.*` fits `cat.1.jpg`, it must not take the extension of `2.jpg` for its end.
        self._fit_stems = {
            text
            for text, regex in self._alternatives.items()
            if "}." in posixpath.basename(text)
            and any(regex.fullmatch(composed(posixpath.splitext(own)[0])) for f in top.walk() for own in f.photos)
        }

    @property
    def used(self) -> str:
        """The alternatives that have fitted a path, as a pattern."""
        return OR.join(own for own in self._alternatives if own in self._used)

    def applied(self, entries: Sequence[Entry], known: Collection[str] = ()) -> list[Entry]:
        """The entries with what their paths say. `known` has the keys of labels that other sources gave."""
        return _without_dummy_classes([self._applied(entry) for entry in entries], known)

    def entry_of(self, path: str) -> Entry:
        return self._applied(Entry(path))

    def _applied(self, entry: Entry) -> Entry:
        stem = posixpath.splitext(path := composed(entry.path))[0]
        for text, regex in self._alternatives.items():
            if found := regex.fullmatch(stem) or (None if text in self._fit_stems else regex.fullmatch(path)):
                self._used.add(text)
                break
        else:
            return entry
        label, split, group = (found.groupdict().get(role, "") for role in ("label", "split", "group"))
        split = split and (self._splits.get(split) or split_named(split))
        split = split or ("" if self._splits.get(label) == entry.split else entry.split)  # a class called `val`
        label = label and _label_at(path[: found.end("label")], label)
        return entry._replace(label=label or entry.label, split=split, group=group or entry.group)

    def _compiled(self, text: str) -> re.Pattern[str]:
        whole = composed(text).replace("\\", "/").removeprefix("./")
        tokens, regex = TOKEN.split(whole + "**" * whole.endswith("/")), ""
        for at, token in enumerate(tokens):
            role = token[1:-1]
            if at % 2 == 0 or token in WILDCARDS:
                regex += WILDCARDS[token] if at % 2 else re.escape(token)
            elif f"(?P<{role}>" in regex:
                regex += f"(?P={role})"
            elif role == "split":
                is_folder = "".join(tokens[:at])[-1:] in ("", "/") and tokens[at + 1].startswith("/")
                folders = "|".join(map(re.escape, self._splits)) or "(?!)"
                regex += f"(?P<split>{f'(?-i:{folders})' if is_folder else SPLIT_WORD})"
            elif role in ROLES:
                regex += f"(?P<{role}>{ROLES[role]})"
            else:
                raise TraitshotError(f"The pattern {text!r} has {token}. Use {{label}}, {{split}} and {{group}}.")
        return re.compile(regex, re.IGNORECASE | re.DOTALL)


def fitting(text: str, paths: Sequence[str]) -> str:
    """The pattern from the start of these paths, or else from inside a lone folder. It is "" if it fits none."""
    folder = top = Folder.of(paths)
    while True:
        start = ("/" if paths and paths[0].startswith("/") else "") + literal(posixpath.join(folder.path, ""))
        pattern = Pattern(whole := OR.join(start + own.strip() for own in text.split("|")), top)
        if any(pattern.entry_of(path) and pattern.used for path in paths):
            return whole
        if len(folder.inner) != 1:
            return ""
        (folder,) = folder.inner


def literal(path: str) -> str:
    """The pattern of one path."""
    return re.sub(r"[*|{}\\\x00-\x1f]|^\s", "?", path)


@lru_cache(maxsize=2**16)
def _label_at(start: str, label: str) -> str:
    """`start` is a path up to the end of its label."""
    return "" if any(map(is_unsorted, [*start.split("/"), label])) else label_of(label)


def _without_dummy_classes(entries: list[Entry], known: Collection[str]) -> list[Entry]:
    """`images` as the only class is none, and nor is `unknown` as a test split's only one."""
    labels = defaultdict(set)
    for split, label in {(entry.split, entry.label) for entry in entries if entry.label}:
        labels[split if split in HELD_OUT else "train"].add(label_key(label))
    trained = {*known, *labels.get("train", ())}
    dummies = {
        split
        for split, (first, *others) in labels.items()
        if not others and first not in known and (is_generic(first) or (len(trained) > 1 and first not in trained))
    }
    return [e._replace(label="") if (e.split or "train") in dummies else e for e in entries] if dummies else entries
