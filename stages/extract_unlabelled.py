"""List and encode the unlabelled photos. No query photo is among them, nor a relative of one."""

from stages.stage import ARTIFACTS, as_measured, as_planned, leave_unused, read, run, write
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError


def extract_unlabelled(settings: Settings) -> None:
    if not settings.unlabelled:
        return leave_unused("unlabelled_features")
    import pandas as pd

    from traitshot.data.merging import unlabelled_photos
    from traitshot.data.reader import DataReader
    from traitshot.data.splits import is_training
    from traitshot.encoders.extraction import Extractor
    from traitshot.encoders.shards import write_shards
    from traitshot.model.pool import Pool

    images, found = read("images"), Pool(*unlabelled_photos([settings.unlabelled], settings))
    pool = found.beside(images, DataReader(settings.data), pd.concat([read("queries"), images[~is_training(images)]]))
    if pool.photos.empty:
        raise TraitshotError(f"{settings.unlabelled} has no photo beside the queries. Give others as `unlabelled`.")
    extractor = Extractor.of(as_measured(as_planned(settings)))
    features = extractor.features(pool.photos["path"].tolist(), pool.read)
    write_shards(features, ARTIFACTS / "unlabelled_features")
    return write("unlabelled_features/photos", pool.photos)


if __name__ == "__main__":
    run(extract_unlabelled)
