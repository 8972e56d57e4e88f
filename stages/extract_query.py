"""Encode the query photos."""

from stages.extracting import planned_extractor
from stages.stage import ARTIFACTS, read, run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.encoders.shards import write_shards


def extract_query(settings: Settings) -> None:
    extractor, paths = planned_extractor(settings), read("queries")["path"].tolist()
    features = extractor.features(paths, DataReader(settings.data))
    write_shards(features, ARTIFACTS / "query_features")


if __name__ == "__main__":
    run(extract_query)
