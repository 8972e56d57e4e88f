"""The pool: the unlabelled photos that a fit learns from."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.core.features import Features, gathered, plain_view
from traitshot.data.checks import ImageCheck, check_images
from traitshot.data.groups import files_of, relatives
from traitshot.encoders.extraction import Extractor, Reader
from traitshot.methods.head import Head
from traitshot.methods.registry import method_named


class Pool(NamedTuple):
    """Readable photos, as a table of `path`, `digest`, `picture` and maybe the given `group`, and their reader.

    `encoded` gives the features of some of their paths, if the caller holds them already.
    """

    photos: pd.DataFrame
    read: Reader
    encoded: Callable[[pd.Series], Features] | None = None

    @classmethod
    def of(cls, paths: Sequence[str], read: Reader) -> "Pool":
        """From photos that nobody has checked. The unreadable ones are skipped."""
        photos = pd.DataFrame(check_images(paths, read), columns=list(ImageCheck._fields), dtype=str).assign(path=paths)
        if (faulty := photos["problem"] != "").any():
            logger.info(f"Skipped {faulty.sum()} unreadable unlabelled photos: {some(photos['path'][faulty], 3)}.")
        return cls(photos.loc[~faulty, ["path", "digest", "picture"]], read)

    def beside(self, images: pd.DataFrame, read: Reader, held_out: pd.DataFrame) -> "Pool":
        """Without copies and relatives of the `held_out` rows of an index.

        A relative of another of its images takes that image's `group`. The other photos' is "".
        """
        photos = self.without(held_out).photos.rename(columns={"group": "given_group"})
        found = relatives(photos, images, files_of(photos, self.read) | files_of(images, read))
        groups = found.groupby("row")["group"].min().reindex(photos.index, fill_value="")
        kept = photos.assign(group=groups).drop(found.loc[found["group"].isin(held_out["group"]), "row"])
        if len(kept) < len(photos):
            logger.info(f"Left out {len(photos) - len(kept)} unlabelled photos that are related to held-out photos.")
        return self._replace(photos=kept.reset_index(drop=True))

    def without(self, *tables: pd.DataFrame) -> "Pool":
        """Each picture once, and none that these tables hold. The order follows from the content alone."""
        taken = {picture for table in tables for picture in table["picture"]}
        photos = self.photos.sort_values(["picture", "path"]).drop_duplicates("picture")
        return self._replace(photos=photos[~photos["picture"].isin(taken)].reset_index(drop=True))

    def encode(self, extractor: Extractor) -> Features | None:
        """The plain views' features, (photos, ...), or None if there is no photo."""
        if self.photos.empty:
            return None
        if self.encoded:
            return self.encoded(self.photos["path"])
        batches = extractor.features(self.photos["path"].tolist(), self.read)
        return gathered(map(plain_view, batches), len(self.photos))


def require_pool_reader(settings: Settings) -> None:
    if settings.multi_label:
        raise TraitshotError(
            "Unlabelled photos help only where each photo has one class. With multi_label, leave them out."
        )
    if not method_named(settings.method).reads_unlabelled:
        raise TraitshotError(
            f"The method {settings.method!r} cannot learn from unlabelled photos. Use fusion, or leave them out."
        )


def pool_table(head: Head, photos: pd.DataFrame, labels: Iterable[str]) -> pd.DataFrame:
    """`path`, and for each pool photo the `guess` that the fit settled on, its `confidence` and its `weight`."""
    if not (taught := head.pool_labels()):
        return photos[["path"]]
    return photos[["path"]].assign(
        guess=pd.Index(list(labels))[taught["classes"].numpy()],
        confidence=taught["confidence"].double().numpy().round(4),
        weight=taught["sample_weight"].double().numpy().round(4),
    )
