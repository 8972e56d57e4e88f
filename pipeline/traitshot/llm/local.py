"""A litellm provider that runs a Hugging Face chat model in this process.

Asked for JSON, a small model repeats its instructions. So its reply is started for it as a sentence that
leads into a list. It finishes that sentence many times, and the items that it names most often are the reply.
A question without such an opening is answered in one sentence.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import litellm
import torch

from traitshot.core.store import key_of
from traitshot.llm.chat_model import SENTENCE_ENDS, ChatModel
from traitshot.llm.replies import listed_phrases, mentions
from traitshot.llm.vision import prompt_and_photos

ROUNDS = 3
LIST_TOKENS = 16
SENTENCE_TOKENS = 96
TEMPERATURE = 0.8
PROMPT_WORD_PENALTY = 3.0

Sampler = Callable[..., list[str]]


@contextmanager
def serving(provider: str, device: torch.device) -> Iterator[None]:
    """Answer `<provider>/<model>` calls within the block, and let go of the weights after it."""
    others = litellm.custom_provider_map
    litellm.custom_provider_map = [{"provider": provider, "custom_handler": LocalProvider(device)}, *others]
    try:
        yield
    finally:
        litellm.custom_provider_map = others


class LocalProvider(litellm.CustomLLM):
    """One model, one call at a time. Takes the option `attempt`, and for a list `opening`, `count` and `avoid`."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.model: ChatModel | None = None

    def completion(self, *args: Any, **call: Any) -> litellm.ModelResponse:
        model = self.model = self.model or ChatModel(call["model"], self.device)
        messages, options = call["messages"], call["optional_params"]
        prompt, photos = prompt_and_photos(messages[-1]["content"])
        sample = partial(model.sentences, prompt, photos)
        seed = int(key_of(messages, options["attempt"])[:8], 16)
        if "opening" in options:
            reply, whole = _voted_list(sample, prompt, options, seed), True
        else:  # the likeliest sentence first, and others only if that one was of no use
            temperature = options.get("temperature", 0) if options["attempt"] == 1 else TEMPERATURE
            (reply,) = sample(length=SENTENCE_TOKENS, temperature=temperature, seed=seed)
            whole = any(end in reply.lstrip() for end in SENTENCE_ENDS)
        ending = "stop" if whole and len(model.tokens(reply)) <= options["max_tokens"] else "length"
        message = {"role": "assistant", "content": reply}
        return litellm.ModelResponse(choices=[{"message": message, "finish_reason": ending}])


def _voted_list(sample: Sampler, prompt: str, options: Mapping[str, Any], seed: int) -> str:
    count = options["count"]
    votes: Counter[str] = Counter()
    for number in range(ROUNDS):
        endings = sample(
            options["opening"],
            draws=min(4 + count, 32),
            length=LIST_TOKENS,
            temperature=options.get("temperature", TEMPERATURE),
            penalty=PROMPT_WORD_PENALTY,
            seed=seed + number,
        )
        phrases = (phrase for ending in endings for phrase in listed_phrases(ending))
        votes.update(p for p in phrases if not mentions(p, options["avoid"]) and not mentions(prompt, p))
        if len(votes) >= count:
            break
    return json.dumps({"phrases": [phrase for phrase, _ in votes.most_common(count)]})
