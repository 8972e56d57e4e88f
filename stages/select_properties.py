"""Let each class's photos choose its property clusters and its confusion classes."""

from stages.inputs import read_support, read_traits
from stages.stage import ARTIFACTS, leave_unused, only_good, run, write
from traitshot.config.settings import Settings
from traitshot.encoders.encoder import backbone_of
from traitshot.traits.properties import select

OUTPUTS = ("properties", "cluster_scores", "confusions", "property_embeddings")


def select_properties(settings: Settings) -> None:
    if only_good() or "embedding" not in (traits := read_traits()).embeddings:  # a backbone that reads no text
        return leave_unused(*(f"{name}.parquet" for name in OUTPUTS))
    selection = select(read_support(["embedding"]).pairs(), traits, backbone_of(settings), settings.traits)
    write("properties", selection.properties)
    assert selection.cluster_scores is not None
    write("cluster_scores", selection.cluster_scores)
    write("confusions", selection.confusions)
    return selection.captions.write(ARTIFACTS / "property_embeddings.parquet")


if __name__ == "__main__":
    run(select_properties)
