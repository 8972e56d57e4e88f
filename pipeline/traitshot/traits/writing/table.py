"""A table of each class's traits with their scores, for the user to edit."""

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.data.splits import by_label, support_set
from traitshot.encoders.extraction import Reader
from traitshot.traits.bank import bank_traits
from traitshot.traits.classes import classes_of
from traitshot.traits.preparing import embed_words
from traitshot.traits.rows import GENERAL, PROPERTY
from traitshot.traits.sources.ablation import descriptions_for
from traitshot.traits.writing.differences import difference_traits
from traitshot.traits.writing.examples import Examples
from traitshot.traits.writing.from_photos import photo_traits

KEY = ["label", "kind", "text"]
COLUMNS = ["label", "text", "score", "weight", "kind", "source"]


def write_traits(
    images: pd.DataFrame, read: Reader, settings: Settings, *, pairs: int, vision_model: str | None = None
) -> pd.DataFrame:
    """Traits for the classes of an index, the best of each class first. No photo that a run may test on has a say.

    A class for which nothing is found gets a row without a text. An LLM is asked about so many confused `pairs`.
    """
    photos = by_label(support_set(images, settings.shots, settings.seed)).query("label != ''")
    classes = classes_of(photos["label"], settings)
    given = descriptions_for(classes, settings)
    examples = Examples.encode(photos, read, classes, settings)

    traits, general = given[given["label"] != GENERAL], given[given["label"] == GENERAL]
    if settings.llm.model and pairs:
        traits = pd.concat([traits, difference_traits(examples, pairs)], ignore_index=True)
    traits = examples.scored(traits.drop_duplicates(KEY))
    if vision_model:
        traits = pd.concat([traits, photo_traits(examples, read, vision_model)]).drop_duplicates(KEY)
    if not classes["label"].isin(traits.loc[traits["kind"] == PROPERTY, "label"]).all():
        known = pd.concat([traits.drop(columns="score"), general], ignore_index=True)
        embeddings = embed_words(classes, known, settings)
        traits = pd.concat(
            [traits, bank_traits(known, embeddings, examples.support, classes, settings.traits.per_class)]
        )
    bare = classes.loc[~classes["label"].isin(traits["label"]), ["label"]]
    traits = pd.concat([traits, bare.assign(text="", weight=1.0, kind=PROPERTY, source="")])
    return traits.sort_values(["label", "kind", "score"], ascending=[True, False, False], ignore_index=True)[COLUMNS]
