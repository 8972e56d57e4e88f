"""Let each class's photos choose its property clusters and its confusion classes."""

from stages.inputs import read_embeddings, read_support
from stages.stage import ARTIFACTS, read, run, write
from traitshot.config.settings import Settings
from traitshot.encoders.encoder import backbone_of
from traitshot.traits.properties import select


def select_properties(settings: Settings) -> None:
    support, backbone = read_support(patches=False), backbone_of(settings)
    selection = select(support, read("classes"), read("clusters"), read_embeddings(), backbone, settings.traits)
    write("properties", selection.properties)
    write("confusions", selection.confusions)
    selection.captions.write(ARTIFACTS / "property_embeddings.parquet")


if __name__ == "__main__":
    run(select_properties)
