"""Encode every view of the support photos."""

from stages.extracting import planned_extractor
from stages.stage import ARTIFACTS, read, read_json, run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.encoders.shards import write_shards


def extract_support(settings: Settings) -> None:
    extractor, paths = planned_extractor(settings), read("support")["path"].tolist()
    features = extractor.features(paths, DataReader(settings.data), read_json("needs/views"))
    write_shards(features, ARTIFACTS / "support_features")


if __name__ == "__main__":
    run(extract_support)
