"""From texts to embeddings, encoding only the texts that the store lacks."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from traitshot.core.console import logger, progress
from traitshot.core.store import Store, key_of
from traitshot.encoders.encoder import Encoder

BATCH = 64


def embed_texts(encoder: Encoder, texts: Sequence[str]) -> Tensor:
    """(texts, dim) at unit length."""
    store = Store("texts")
    keys = {text: key_of(encoder.key, text) for text in texts}
    entries = {text: entry for text, key in keys.items() if (entry := store.get(key))}
    for text, vector in _encode(encoder, [text for text in keys if text not in entries]):
        entries[text] = vector.numpy().tobytes()
        store.put(keys[text], entries[text])
    return torch.from_numpy(np.stack([np.frombuffer(entries[text], np.float32) for text in texts]))


def _encode(encoder: Encoder, texts: list[str]) -> Iterator[tuple[str, Tensor]]:
    """Encode in order of length, so that a batch carries almost no padding."""
    if not texts:
        return
    tower = encoder.text
    tokens = tower.tokenize(texts)
    words = tokens != tower.tokenize([""])[0, -2]
    if full := int(words[:, -2].sum()):
        logger.info(f"{full} texts fill the encoder's {tokens.shape[1]} tokens; any words past that are not read.")
    with progress("Encoding texts", len(texts), "text") as bar:
        for rows in words.sum(1).argsort(stable=True).split(BATCH):
            yield from zip((texts[row] for row in rows.tolist()), encoder.embed(tokens[rows]), strict=True)
            bar.update(len(rows))
