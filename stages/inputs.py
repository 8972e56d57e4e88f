"""Earlier stages' tables and tensors, as the objects that the library learns from."""

from stages.stage import ARTIFACTS, read
from traitshot.core.features import gathered
from traitshot.data.support import Support
from traitshot.encoders.shards import read_shards
from traitshot.traits.properties import Selection
from traitshot.traits.summary import ClassTexts, class_texts
from traitshot.traits.texts import TextEmbeddings


def read_support(*, patches: bool) -> Support:
    labels = read("support")["label"]
    return Support.of(gathered(read_shards(ARTIFACTS / "support_features", patches=patches), len(labels)), labels)


def read_embeddings() -> TextEmbeddings:
    return TextEmbeddings.read(ARTIFACTS / "text_embeddings.parquet")


def read_selection() -> Selection:
    captions = TextEmbeddings.read(ARTIFACTS / "property_embeddings.parquet")
    return Selection(read("properties"), read("confusions"), captions)


def read_class_texts() -> ClassTexts:
    return class_texts(read("classes"), read("descriptions"), read_embeddings(), read("entities"), read_selection())
