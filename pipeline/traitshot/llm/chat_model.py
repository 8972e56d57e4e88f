"""A Hugging Face chat model in this process, which may also see photos."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
)

from traitshot.core.errors import TraitshotError
from traitshot.core.products import has_bf16

TOP_K = 40
SENTENCE_ENDS = (".", "!", "?", "。", "\n")


class Draw(NamedTuple):
    """One reply to sample. `turns` are the user's and the model's in alternation, and the last is the user's."""

    turns: Sequence[str]
    opening: str
    temperature: float
    seed: int


class ChatModel:
    """A causal language model with a chat template."""

    def __init__(self, name: str, device: torch.device) -> None:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        self.sees = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        reader: Any = AutoProcessor if self.sees else AutoTokenizer
        network: Any = AutoModelForImageTextToText if self.sees else AutoModelForCausalLM
        self.processor = reader.from_pretrained(name, trust_remote_code=False)
        self.tokenizer = self.processor.tokenizer if self.sees else self.processor
        if self.sees:  # some would enlarge our small photos, and read each as 17 tiles
            self.processor.image_processor.do_image_splitting = False
        self.special = {number for number, token in self.tokenizer.added_tokens_decoder.items() if token.special}
        dtype = "auto" if device.type != "cpu" else torch.bfloat16 if has_bf16() else torch.float32
        self.network = network.from_pretrained(name, dtype=dtype, trust_remote_code=False).to(device)

    @torch.inference_mode()
    def sentences(
        self, draws: Sequence[Draw], photos: Sequence[Image.Image], length: int, advance: Callable[[float], object]
    ) -> list[str]:
        """How each reply goes on after its opening, for a sentence or `length` tokens. One that ends has a line end.

        All draws see the same `photos`. What their chats share is read once, and then they take their steps together:
        a longer chat is still being read while the others are being answered, so that none needs padding. `advance`
        is told the share of the steps that has been taken.
        """
        inputs = [self._inputs(draw, photos) for draw in draws]
        chats: list[list[int]] = [own["input_ids"][0].tolist() for own in inputs]
        shortest = min(map(len, chats))
        shared = next((at for at in range(shortest) if len({chat[at] for chat in chats}) > 1), shortest)
        images = {name: value for name, value in inputs[0].items() if photos and name != "attention_mask"}
        logits, cache = self._read(**images | {"input_ids": torch.tensor([chats[0][:shared]])})
        # Unlike `batch_repeat_interleave`, `reorder_cache` exists for convolution and linear-attention layers too.
        cache.reorder_cache(copies := torch.zeros(len(draws), dtype=torch.long))
        logits = logits[copies]
        if shortest > shared:
            logits, cache = self._read(input_ids=torch.tensor([chat[shared:shortest] for chat in chats]), cache=cache)

        generators = [torch.Generator().manual_seed(draw.seed) for draw in draws]
        starts, texts, rows = list(map(len, chats)), [""] * len(draws), list(range(len(draws)))
        for place in range(shortest, end := max(starts) + length):
            for row, own in zip(rows, logits, strict=True):
                if place >= starts[row]:
                    chats[row].append(_sampled(own, draws[row].temperature, generators[row]))
                    texts[row] = self._text(chats[row][starts[row] :])
            going = [
                at for at, row in enumerate(rows) if place + 1 < starts[row] + length and not has_ended(texts[row])
            ]
            advance((place + 1 - shortest) / (end - shortest))
            if not going:
                break
            if len(going) < len(rows):
                cache.reorder_cache(torch.tensor(going))
                rows = [rows[at] for at in going]
            logits, cache = self._read(input_ids=torch.tensor([[chats[row][place]] for row in rows]), cache=cache)
        return texts

    def _inputs(self, draw: Draw, photos: Sequence[Image.Image]) -> dict[str, Any]:
        if photos and not self.sees:
            raise TraitshotError("it reads only text, and a vision model is needed")
        messages: list[dict[str, Any]] = [
            {
                "role": "assistant" if at % 2 else "user",
                "content": [{"type": "text", "text": text}] if self.sees else text,
            }
            for at, text in enumerate(draw.turns)
        ]
        if photos:
            messages[-1]["content"][:0] = [{"type": "image"} for _ in photos]
        direct = {"enable_thinking": False} if "enable_thinking" in str(self.processor.chat_template) else {}
        chat = self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, **direct)
        space = " " if draw.opening and chat.endswith(":") else ""
        images = {"images": [list(photos)]} if photos else {}
        text = [chat + space + draw.opening]
        return dict(self.processor(text=text, **images, add_special_tokens=False, return_tensors="pt"))

    def _text(self, tokens: list[int]) -> str:
        """A special token ends a reply."""
        return (
            self.tokenizer.decode(tokens[:-1]) + "\n" if tokens[-1] in self.special else self.tokenizer.decode(tokens)
        )

    def _read(self, **inputs: Any) -> tuple[Tensor, Any]:
        """The next token's logits, (rows, vocabulary), and the attention cache with the inputs added."""
        device = self.network.device
        moved = {name: value.to(device) if torch.is_tensor(value) else value for name, value in inputs.items()}
        output = self.network(**moved, use_cache=True, logits_to_keep=1)
        return output.logits[:, -1].float().cpu(), output.cache


def has_ended(text: str) -> bool:
    return any(end in text.lstrip() for end in SENTENCE_ENDS)


def _sampled(logits: Tensor, temperature: float, generator: torch.Generator) -> int:
    """By the Gumbel-max trick. Each token has its own noise, so that a rounding error seldom changes the choice."""
    noise = -torch.empty_like(logits).exponential_(generator=generator).log()
    best = logits.topk(TOP_K)
    return int(best.indices[(best.values + temperature * noise[best.indices]).argmax()])
