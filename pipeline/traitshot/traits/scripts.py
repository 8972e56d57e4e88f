"""Whether the encoders can read the script in which a class is described."""

import unicodedata
from collections.abc import Iterable

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.encoders.encoder import Encoder
from traitshot.traits.rows import own_traits

MULTILINGUAL_PROBE = ["一张照片", "两只动物"]
TOKENS_PER_LETTER = 0.75  # a tokenizer spells out a script that it was not trained on, and needs one or more


def require_readable(
    classes: pd.DataFrame, descriptions: pd.DataFrame, photographed: Iterable[str], encoders: Iterable[Encoder]
) -> None:
    """Refuse the classes that have no photo, and no name or trait that an encoder can read."""
    words = pd.concat([classes.assign(text=classes["name"]), own_traits(descriptions, classes)])
    words = words[~words["label"].isin(set(photographed))]
    words = words[~words["label"].isin(words.loc[words["text"].map(_is_latin).astype(bool), "label"])]
    readers = [encoder for encoder in encoders if encoder.spec.logit_scale]
    if words.empty or not readers or any(_reads(reader, sorted(set(words["text"]))) for reader in readers):
        return
    raise TraitshotError(
        f"No encoder can read the script of {some(words['label'].unique())}, and there is no photo to learn from. "
        "Give English names with --class-names, label a photo of each class, or add an encoder that reads many "
        "languages with -S extra_encoders=ViT-B-16-SigLIP2."
    )


def _is_latin(text: str) -> bool:
    letters = [unicodedata.name(letter, "") for letter in text if letter.isalpha()]
    return 2 * sum("LATIN" in name for name in letters) >= len(letters)


def _reads(encoder: Encoder, texts: list[str]) -> bool:
    """Whether its tokenizer has whole words of these texts, or of Chinese, which stands for a multilingual one."""

    def has_words_of(own: list[str]) -> bool:
        tokens, blank = encoder.text.tokenize(own), encoder.text.tokenize([""])[0]
        count = int((tokens != blank[-2]).sum() - len(own) * (blank != blank[-2]).sum())
        return len(tokens.unique(dim=0)) == len(own) and count <= TOKENS_PER_LETTER * sum(map(len, own))

    return has_words_of(texts) or has_words_of(MULTILINGUAL_PROBE)
