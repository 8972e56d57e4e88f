"""Groups of related photos: those that the data calls related, and near-copies. Names and order play no part."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from traitshot.core.console import logger
from traitshot.core.store import Store, key_of
from traitshot.data.checks import in_threads
from traitshot.data.near_copies import VERSION
from traitshot.data.near_copies.alignment import MATCH, matches
from traitshot.data.near_copies.signatures import signature_key, signature_store, stacked, stored_signature
from traitshot.data.splits import is_training

Read = Callable[[str], bytes]
Files = Mapping[str, Callable[[], bytes]]

CROWD, OTHER_LABELS, MOST_OF_CLASS = 12, 0.1, 0.8
OF_USUAL, OF_LOOK_ALIKE = 0.15, 0.5
WORTH_A_WORD = 20_000  # photos, which take half a minute


def with_groups(images: pd.DataFrame, read: Read, search: bool = True) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The photos with their final `group`, and the test photos (`path`) that are near-copies (`of`) training photos.

    A group is called by the lowest digest in it. The name that the data gave, or "", stays in `given_group`.
    Without `search`, no near-copies are looked for.
    """
    copies = near_copies(images, files_of(images, read)) if search else images["digest"]
    grouped = images.assign(group=joined(images["digest"], copies, images["picture"], images["group"]))
    trained = images["path"].groupby(copies.where(is_training(images))).first()
    tests = images[(images["split"] == "test") & copies.isin(trained.index)]
    leaked = pd.DataFrame({"path": tests["path"], "of": copies[tests.index].map(trained)}, dtype=str)
    return grouped.assign(given_group=images["group"]), leaked.reset_index(drop=True)


def relatives(photos: pd.DataFrame, others: pd.DataFrame, files: Files) -> pd.DataFrame:
    """A row for each of the photos (`row`, its index) and each `group` of the `others` that it is related to.

    Both tables have `digest` and `picture`, and may have `label` and `given_group`.
    """
    columns = ["digest", "picture", "label", "given_group"]
    both = pd.concat(
        [table.reindex(columns=columns, fill_value="") for table in (others, photos)], ignore_index=True
    ).fillna("")
    known = pd.concat([others["group"], pd.Series("", photos.index)], ignore_index=True)
    family = joined(both["digest"], near_copies(both, files), both["picture"], both["given_group"], known).to_numpy()
    groups = pd.DataFrame({"family": family[: len(others)], "group": others["group"].to_numpy()}).drop_duplicates()
    return pd.DataFrame({"row": photos.index, "family": family[len(others) :]}).merge(groups)[["row", "group"]]


def files_of(photos: pd.DataFrame, read: Read) -> dict[str, Callable[[], bytes]]:
    """A way to read each photo, by its digest."""
    return {digest: partial(read, path) for digest, path in zip(photos["digest"], photos["path"], strict=True)}


def near_copies(photos: pd.DataFrame, files: Files) -> pd.Series:
    """For each photo, the lowest digest among it and its near-copies."""
    labels = photos["label"].groupby(photos["digest"]).max()
    if len(labels) < 2:
        return photos["digest"]
    copies = copies_among(_matches(labels.index.tolist(), files), labels.to_numpy())
    return photos["digest"].map(labels.index.to_series().groupby(copies).transform("first"))


def copies_among(found: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number for each photo, which its near-copies share. Photos with different labels are no near-copies."""
    size, pairs, difference = len(labels), found["pair"], found["difference"]
    mixed, fixed_camera = _kinds_of_scene(_components(size, pairs[found["same_scene"]]), labels)
    allowed = (labels[pairs[:, 0]] == labels[pairs[:, 1]]) | (labels == "")[pairs].any(1)

    def at_either_photo(among: np.ndarray, statistic: str) -> np.ndarray:
        by_photo = pd.Series(difference[among].repeat(2)).groupby(pairs[among].ravel()).agg(statistic)
        return by_photo.reindex(range(size), fill_value=np.inf).to_numpy()[pairs].min(1)

    # A difference in one place is taken for movement, unless it may be what decides the label.
    linked = allowed & (found["everywhere"] | (found["mostly"] & ~(mixed | fixed_camera)[pairs[:, 0]]))
    # Under a fixed camera all photos agree, so copies must agree far better.
    usual = at_either_photo(allowed & found["same_scene"], "median")
    linked &= ~fixed_camera[pairs[:, 0]] | (difference < OF_USUAL * usual)
    # Among many of one shape, some agree by chance, but hardly better than the next look-alike does.
    ends = _components(size, pairs[linked])[pairs]
    linked &= difference < OF_LOOK_ALIKE * at_either_photo(allowed & (ends[:, 0] != ends[:, 1]), "min")
    return _components(size, pairs[linked])


def joined(digests: pd.Series, *names: pd.Series) -> pd.Series:
    """For each row, the lowest digest among the rows that it shares a name with, even through others. "" is no name."""
    rows = pd.Series(range(len(digests)), digests.index)
    links = [np.stack([rows, rows.groupby(name).transform("first").where(name != "", rows)], 1) for name in names]
    return digests.groupby(_components(len(rows), np.concatenate(links))).transform("min")


def _matches(digests: list[str], files: Files) -> np.ndarray:
    """The stored answer serves every later command on the same photos, whatever their labels."""
    store, key = Store("near-copies"), key_of(VERSION, signature_key("".join(digests)))
    if (known := store.get(key)) is None:
        signatures = signature_store()
        found = stacked(in_threads(lambda digest: stored_signature(digest, files[digest], signatures), digests))
        if len(digests) > WORTH_A_WORD:
            logger.info(f"Looking for near-copies among {len(digests):,} photos.")
        store.put(key, known := b"\0" + matches(found).tobytes())  # an entry cannot be empty
    return np.frombuffer(known[1:], MATCH)


def _kinds_of_scene(scenes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each photo, whether its scene has several labels, and whether it is a fixed camera's.

    That takes two of three signs: several labels, many photos, and most of a class.
    """
    counts = pd.DataFrame({"scene": scenes, "label": labels})[labels != ""].groupby(["scene", "label"]).size()
    by_scene, of_class = counts.groupby("scene"), counts / counts.groupby("label").transform("sum")
    signs = pd.DataFrame(
        {
            "mixed": by_scene.max() <= (1 - OTHER_LABELS) * by_scene.sum(),
            "most of a class": of_class.groupby("scene").max() >= MOST_OF_CLASS,
        }
    ).reindex(scenes, fill_value=False)
    return signs["mixed"].to_numpy(), signs.to_numpy().sum(1) + (np.bincount(scenes)[scenes] > CROWD) >= 2


def _components(size: int, pairs: np.ndarray) -> np.ndarray:
    return connected_components(coo_array((np.ones(len(pairs)), tuple(pairs.T)), (size, size)), directed=False)[1]
