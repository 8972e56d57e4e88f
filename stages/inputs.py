"""Earlier stages' tables and tensors, as the objects that the library learns from."""

from collections.abc import Container

from stages.stage import ARTIFACTS, read
from traitshot.core.features import gathered
from traitshot.data.support import Support, support_of
from traitshot.encoders.shards import read_shards
from traitshot.traits.preparing import read_words
from traitshot.traits.properties import Selection
from traitshot.traits.summary import Traits
from traitshot.traits.texts import TextEmbeddings

WORDS = ARTIFACTS / "text_embeddings.parquet"


def read_support(names: Container[str]) -> Support:
    photos = read("support")
    features = gathered(read_shards(ARTIFACTS / "support_features", names), len(photos))
    return support_of(features, photos, read("classes")["label"])


def read_embeddings() -> TextEmbeddings | None:
    """The backbone's, if it reads text."""
    return read_words(WORDS).get("embedding")


def read_traits() -> Traits:
    return Traits(read("classes"), read("descriptions"), read_words(WORDS), read("clusters"), read("entities"))


def read_selection() -> Selection:
    captions = TextEmbeddings.read(ARTIFACTS / "property_embeddings.parquet")
    return Selection(read("properties"), read("confusions"), captions)
