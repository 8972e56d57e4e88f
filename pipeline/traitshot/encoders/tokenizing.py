"""A library's tokenizer in the `tokenizers` library alone, which starts at once."""

import html
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ftfy
import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors
from torch import Tensor

Tokenize = Callable[[Sequence[str]], Tensor]

PROBES = ["A photo_of the CAT's  toy, 3.5 mm & café!", "very long " * 400]
NO_PUNCTUATION = str.maketrans("_", " ", string.punctuation.replace("_", ""))
CLEANERS: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "whitespace": str,
    "canonical": lambda text: text.translate(NO_PUNCTUATION).lower(),
}


@dataclass
class PortableTokenizer:
    """`definition` is a `tokenizers.Tokenizer` as JSON, which pads and cuts to the encoder's context."""

    definition: str
    cleaner: str

    def __call__(self, texts: Sequence[str]) -> Tensor:
        return _tokens(self._tokenizer, self.cleaner, texts)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str(self.definition)


def portable(tokenize: Tokenize, source: Any) -> Tokenize:
    """The equal of `tokenize`, made from its open_clip or transformers tokenizer, or else `tokenize` itself."""
    expected = tokenize(PROBES)
    tokenizer = _byte_pairs(source) if hasattr(source, "bpe_ranks") else getattr(source, "backend_tokenizer", None)
    if tokenizer is not None:
        tokenizer.enable_truncation(expected.shape[1])
        tokenizer.enable_padding(length=expected.shape[1], pad_id=int(expected[0, -1]))
        for cleaner in CLEANERS:
            if torch.equal(_tokens(tokenizer, cleaner, PROBES), expected):
                return PortableTokenizer(tokenizer.to_str(), cleaner)
    return tokenize


def _tokens(tokenizer: Tokenizer, cleaner: str, texts: Sequence[str]) -> Tensor:
    """Texts are first cleaned as they were in the encoder's training."""
    clean = [" ".join(CLEANERS[cleaner](html.unescape(html.unescape(ftfy.fix_text(text)))).split()) for text in texts]
    return torch.tensor([encoding.ids for encoding in tokenizer.encode_batch(clean)])


def _byte_pairs(simple: Any) -> Tokenizer:
    """open_clip's SimpleTokenizer."""
    tokenizer = Tokenizer(models.BPE(simple.encoder, list(simple.bpe_ranks), end_of_word_suffix="</w>"))
    words = pre_tokenizers.Split(Regex(simple.pat.pattern), "removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    ends = [("start", simple.sot_token_id), ("end", simple.eot_token_id)]
    tokenizer.post_processor = processors.TemplateProcessing("start $A end", special_tokens=ends)
    return tokenizer
