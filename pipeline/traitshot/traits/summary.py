"""Everything that is known of the classes in words, and its summary as one vector of each kind."""

from typing import NamedTuple

import pandas as pd

from traitshot.support import ClassTexts
from traitshot.traits.properties import Selection
from traitshot.traits.rows import PROPERTY
from traitshot.traits.texts import TextEmbeddings, name_vectors, with_captions

PROPERTIES_SHOWN = 20


class Traits(NamedTuple):
    """The tables that depend on no photo."""

    classes: pd.DataFrame
    descriptions: pd.DataFrame
    embeddings: TextEmbeddings
    clusters: pd.DataFrame
    entities: pd.DataFrame


def shown_traits(traits: Traits, selection: Selection) -> dict[str, list[str]]:
    """What an explanation may cite for each class: its own properties, or else those selected, and its entities."""
    own = traits.descriptions[traits.descriptions["kind"] == PROPERTY].groupby("label").head(PROPERTIES_SHOWN)
    selected = selection.properties[~selection.properties["label"].isin(own["label"])]
    rows = pd.concat([own, selected, traits.entities[traits.entities["selected"]]])
    texts = rows.groupby("label")["text"].unique()
    return {label: [text for text in texts[label] if text] for label in traits.classes["label"]}


def class_texts(
    classes: pd.DataFrame,
    descriptions: pd.DataFrame,
    embeddings: TextEmbeddings,
    entities: pd.DataFrame,
    selection: Selection,
) -> ClassTexts:
    labels = classes["label"]
    own = with_captions(descriptions[descriptions["kind"] == PROPERTY], classes)
    return ClassTexts(
        names=name_vectors(classes, embeddings),
        descriptions=embeddings.by_class(own, labels),
        properties=selection.captions.by_class(selection.properties, labels),
        entities=embeddings.by_class(entities[entities["selected"]], labels),
    )
