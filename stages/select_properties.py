"""Let each class's photos choose its property clusters and its confusion classes."""

from stages.inputs import read_support, read_traits
from stages.stage import ARTIFACTS, leave_unused, run, write
from traitshot.config.settings import Settings
from traitshot.encoders.encoder import backbone_of
from traitshot.traits.properties import select


def select_properties(settings: Settings) -> None:
    if "embedding" not in (traits := read_traits()).embeddings:  # the backbone reads no text
        return leave_unused("properties.parquet", "confusions.parquet", "property_embeddings.parquet")
    selection = select(read_support(patches=False), traits, backbone_of(settings), settings.traits)
    write("properties", selection.properties)
    write("confusions", selection.confusions)
    return selection.captions.write(ARTIFACTS / "property_embeddings.parquet")


if __name__ == "__main__":
    run(select_properties)
