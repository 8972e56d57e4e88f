"""A litellm provider that runs a Hugging Face chat model in this process.

Small models cannot keep to a format, so the JSON is written here and the model only fills in the phrases.
"""

import copy
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import litellm
import torch

from traitshot.store import key_of
from traitshot.traits.replies import is_usable
from traitshot.traits.rows import folded, tidy

OPENING = '{"phrases": ["'
SEPARATOR = '", "'
PHRASE_END = re.compile(r'["\n]')
PHRASE_TOKENS = 24
DRAWS_A_PHRASE = 6
TEMPERATURE = 0.7
TOP_K = 40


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
    """Takes the options `count`, `avoid` and `attempt`. It serves one model, one call at a time."""

    writer: "PhraseWriter | None" = None

    def completion(self, *args: Any, **call: Any) -> litellm.ModelResponse:
        self.writer = self.writer or PhraseWriter(call["model"])
        options = call["optional_params"]
        seed = int(key_of(call["messages"], options["attempt"])[:8], 16)
        phrases = self.writer.write(
            call["messages"],
            options["count"],
            options["avoid"],
            options.get("temperature", TEMPERATURE),
            seed,
        )
        reply = json.dumps({"phrases": phrases}, ensure_ascii=False)
        whole = len(self.writer.tokens(reply)) <= options["max_tokens"]
        message = {"role": "assistant", "content": reply}
        return litellm.ModelResponse(
            choices=[{"message": message, "finish_reason": "stop" if whole else "length"}]
        )


class PhraseWriter:
    """A causal language model that continues a JSON list."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        dtype = torch.float32 if self.device.type == "cpu" else "auto"
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self.model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, trust_remote_code=False)
        self.model.to(self.device)

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    @torch.inference_mode()
    def write(self, messages: list[Any], count: int, avoid: str, temperature: float, seed: int) -> list[str]:
        """Up to `count` phrases. A draw that rambles, repeats or mentions `avoid` is taken back."""
        generator = torch.Generator().manual_seed(seed)
        chat = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
        state = self._read(self.tokens(chat + OPENING), None)
        phrases: dict[str, str] = {}
        for _ in range(count * DRAWS_A_PHRASE):
            phrase = self._draw(state, temperature, generator)
            copied = f'"{phrase.lower()}"' in chat.lower()  # the prompt's own example
            if is_usable(phrase, avoid) and not copied and folded(phrase) not in phrases:
                phrases[folded(phrase)] = phrase
                if len(phrases) == count:
                    break
                state = self._read(self.tokens(phrase + SEPARATOR), state[1])
        return list(phrases.values())

    def _draw(self, state: tuple[torch.Tensor, Any], temperature: float, generator: torch.Generator) -> str:
        """The text up to the closing quote, or "" if none comes in time. `state` stays as it was."""
        logits, cache = state[0], copy.deepcopy(state[1])
        drawn = []
        for _ in range(PHRASE_TOKENS):
            best = logits.topk(TOP_K)
            chances = (best.values / max(temperature, 1e-4)).softmax(-1)
            drawn.append(int(best.indices[torch.multinomial(chances, 1, generator=generator)]))
            text, *rest = PHRASE_END.split(self.tokenizer.decode(drawn, skip_special_tokens=True))
            if rest or drawn[-1] == self.tokenizer.eos_token_id:
                return tidy(text).strip(" ,.\\")
            logits, cache = self._read(drawn[-1:], cache)
        return ""

    def _read(self, tokens: list[int], cache: Any) -> tuple[torch.Tensor, Any]:
        """The next token's logits, and the attention cache with `tokens` added."""
        output = self.model(torch.tensor([tokens], device=self.device), past_key_values=cache, use_cache=True)
        return output.logits[0, -1].float().cpu(), output.past_key_values
