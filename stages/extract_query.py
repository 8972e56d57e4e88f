"""Encode the query photos."""

from stages.stage import ARTIFACTS, read, run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.shards import write_shards


def extract_query(settings: Settings) -> None:
    features = Extractor.of(settings).features(read("queries")["path"].tolist(), DataReader(settings.data))
    write_shards(features, ARTIFACTS / "query_features")


if __name__ == "__main__":
    run(extract_query)
