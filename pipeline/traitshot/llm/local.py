"""A litellm provider that runs a Hugging Face chat model in this process.

Asked for JSON, a small model repeats its instructions. So its reply is started for it as a sentence that
leads into a list. It finishes that sentence many times, and the items that it names most often are the reply.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import litellm
import torch

from traitshot.core.store import key_of
from traitshot.llm.replies import listed_phrases, mentions

ROUNDS = 3
SENTENCE_TOKENS = 16
TEMPERATURE = 0.8
TOP_K = 40
PROMPT_WORD_PENALTY = 3.0


@contextmanager
def serving(provider: str) -> Iterator[None]:
    """Answer `<provider>/<model>` calls within the block, and let go of the weights after it."""
    others = litellm.custom_provider_map
    litellm.custom_provider_map = [{"provider": provider, "custom_handler": LocalProvider()}, *others]
    try:
        yield
    finally:
        litellm.custom_provider_map = others


class LocalProvider(litellm.CustomLLM):
    """One model, one call at a time. Takes the options `opening`, `count`, `avoid` and `attempt`."""

    model: "ChatModel | None" = None

    def completion(self, *args: Any, **call: Any) -> litellm.ModelResponse:
        model = self.model = self.model or ChatModel(call["model"])
        messages, options = call["messages"], call["optional_params"]
        count, prompt = options["count"], messages[-1]["content"]
        generator = torch.Generator().manual_seed(int(key_of(messages, options["attempt"])[:8], 16))
        draws, temperature = min(4 + count, 32), options.get("temperature", TEMPERATURE)
        votes: Counter[str] = Counter()
        for _ in range(ROUNDS):
            for ending in model.endings(messages, options["opening"], draws, temperature, generator):
                votes.update(
                    phrase
                    for phrase in listed_phrases(ending)
                    if not mentions(phrase, options["avoid"]) and not mentions(prompt, phrase)
                )
            if len(votes) >= count:
                break
        reply = json.dumps({"phrases": [phrase for phrase, _ in votes.most_common(count)]})
        ending = "stop" if len(model.tokens(reply)) <= options["max_tokens"] else "length"
        message = {"role": "assistant", "content": reply}
        return litellm.ModelResponse(choices=[{"message": message, "finish_reason": ending}])


class ChatModel:
    """A causal language model with a chat template."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        dtype = torch.float32 if self.device.type == "cpu" else "auto"
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self.network: Any = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, trust_remote_code=False)
        self.network.to(self.device)

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    @torch.inference_mode()
    def endings(
        self, messages: list[Any], opening: str, draws: int, temperature: float, generator: torch.Generator
    ) -> list[str]:
        """`draws` ways in which a reply that starts with `opening` goes on. The prompt is read once."""
        chat = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        prompt_words = [token for token in set(self.tokens(chat)) if self._is_word(token)]
        logits, cache = self._read(torch.tensor([self.tokens(chat + opening)]), None)
        logits = logits.repeat(draws, 1)
        # Copies row 0. Unlike `batch_repeat_interleave`, this exists for convolution and linear-attention layers too.
        cache.reorder_cache(torch.zeros(draws, dtype=torch.long))
        drawn = []
        for _ in range(SENTENCE_TOKENS):
            logits[:, prompt_words] -= PROMPT_WORD_PENALTY
            best = logits.topk(TOP_K)
            chances = (best.values / max(temperature, 1e-4)).softmax(-1)
            drawn.append(best.indices.gather(1, torch.multinomial(chances, 1, generator=generator)))
            logits, cache = self._read(drawn[-1], cache)
        texts = self.tokenizer.batch_decode(torch.cat(drawn, 1))
        return [text.replace(self.tokenizer.eos_token, "\n") for text in texts]

    def _is_word(self, token: int) -> bool:
        return self.tokenizer.decode([token]).strip().isalpha()

    def _read(self, tokens: torch.Tensor, cache: Any) -> tuple[torch.Tensor, Any]:
        """The next token's logits, (rows, vocabulary), and the attention cache with `tokens` added."""
        output = self.network(tokens.to(self.device), cache=cache, use_cache=True)
        return output.logits[:, -1].float().cpu(), output.cache
