"""CLIP's text encoder, from sentences to unit vectors."""

import html
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import ftfy
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.encoders.towers.layers import Dense
from traitshot.encoders.towers.transformer import Shape, blocks


class TextTower(nn.Module):
    """`tokenizer` is a `tokenizers.Tokenizer` as JSON, which pads and cuts to `context` tokens."""

    def __init__(self, shape: Sequence[Any], words: int, context: int, dim: int, tokenizer: str) -> None:
        super().__init__()
        own, self._tokenizer_json = Shape(*shape), tokenizer
        self.words = nn.Parameter(torch.empty(words, own.width))
        self.positions = nn.Parameter(torch.empty(context, own.width))
        self.blocks = blocks(own, causal=True)
        self.last_norm = nn.LayerNorm(own.width, own.epsilon)
        self.project = Dense(own.width, dim)

    @property
    def trunk(self) -> nn.Module:
        return self

    def tokenize(self, texts: Sequence[str]) -> Tensor:
        """(texts, context) token ids, padded with zeros. Texts are first cleaned as they were in CLIP's training."""
        clean = [" ".join(html.unescape(html.unescape(ftfy.fix_text(text))).split()).lower() for text in texts]
        return torch.tensor([encoding.ids for encoding in self._tokenizer.encode_batch(clean)])

    def forward(self, tokens: Tensor) -> Tensor:
        """(texts, dim). Under a causal mask nothing after the end token can reach it, so the padding is skipped."""
        ends = tokens.argmax(1)
        length = int(ends.max()) + 1
        x = self.words[tokens[:, :length]] + self.positions[:length]
        for block in self.blocks:
            x = block(x)
        return F.normalize(self.project(self.last_norm(x[torch.arange(len(x)), ends])).float(), dim=-1)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str(self._tokenizer_json)
