"""Encode every view of the support photos."""

from stages.stage import ARTIFACTS, read, run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.shards import write_shards


def extract_support(settings: Settings) -> None:
    paths = read("support")["path"].tolist()
    features = Extractor.of(settings).features(paths, DataReader(settings.data), settings.views)
    write_shards(features, ARTIFACTS / "support_features")


if __name__ == "__main__":
    run(extract_support)
