"""A Hugging Face chat model in this process, which may also see photos."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    logging,
)

from traitshot.core.errors import TraitshotError

TOP_K = 40
SENTENCE_ENDS = (".", "!", "?", "。", "\n")


class ChatModel:
    """A causal language model with a chat template."""

    def __init__(self, name: str, device: torch.device) -> None:
        logging.disable_progress_bar()
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        self.sees = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        reader: Any = AutoProcessor if self.sees else AutoTokenizer
        network: Any = AutoModelForImageTextToText if self.sees else AutoModelForCausalLM
        self.processor = reader.from_pretrained(name, trust_remote_code=False)
        self.tokenizer = self.processor.tokenizer if self.sees else self.processor
        if self.sees:  # some would enlarge our small photos, and read each as 17 tiles
            self.processor.image_processor.do_image_splitting = False
        self.special = {number for number, token in self.tokenizer.added_tokens_decoder.items() if token.special}
        dtype = torch.float32 if device.type == "cpu" else "auto"
        self.network = network.from_pretrained(name, dtype=dtype, trust_remote_code=False).to(device)

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    @torch.inference_mode()
    def sentences(
        self,
        prompt: str,
        photos: Sequence[Image.Image],
        opening: str = "",
        *,
        draws: int = 1,
        length: int,
        temperature: float,
        penalty: float = 0,
        seed: int,
    ) -> list[str]:
        """`draws` ways in which a reply that starts with `opening` goes on, for a sentence or `length` tokens.

        The prompt is read once, and its words lose `penalty` from their logits. A reply that ends has a line end.
        """
        generator = torch.Generator().manual_seed(seed)
        prompt_words = [token for token in set(self.tokens(prompt)) if self.tokenizer.decode([token]).strip().isalpha()]
        logits, cache = self._read(**self._inputs(prompt, photos, opening), logits_to_keep=1)
        logits = logits.repeat(draws, 1)
        # Copies row 0. Unlike `batch_repeat_interleave`, this exists for convolution and linear-attention layers too.
        cache.reorder_cache(torch.zeros(draws, dtype=torch.long))
        drawn = []
        for _ in range(length):
            logits[:, prompt_words] -= penalty
            best = logits.topk(TOP_K)
            chances = (best.values / max(temperature, 1e-4)).softmax(-1)
            drawn.append(best.indices.gather(1, torch.multinomial(chances, 1, generator=generator)))
            texts = [self._text(row) for row in torch.cat(drawn, 1).tolist()]
            if all(any(end in text.lstrip() for end in SENTENCE_ENDS) for text in texts):
                break
            logits, cache = self._read(input_ids=drawn[-1], cache=cache)
        return texts

    def _inputs(self, prompt: str, photos: Sequence[Image.Image], opening: str) -> dict[str, Any]:
        if photos and not self.sees:
            raise TraitshotError("it reads only text, and a vision model is needed")
        parts = [*({"type": "image"} for _ in photos), {"type": "text", "text": prompt}]
        messages = [{"role": "user", "content": parts if self.sees else prompt}]
        direct = {"enable_thinking": False} if "enable_thinking" in str(self.processor.chat_template) else {}
        chat = self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, **direct)
        space = " " if opening and chat.endswith(":") else ""
        images = {"images": [list(photos)]} if photos else {}
        return self.processor(text=[chat + space + opening], **images, add_special_tokens=False, return_tensors="pt")

    def _text(self, tokens: list[int]) -> str:
        """The tokens up to the first special one, which ends a reply."""
        ends = [place for place, token in enumerate(tokens) if token in self.special]
        return self.tokenizer.decode(tokens[: ends[0]]) + "\n" if ends else self.tokenizer.decode(tokens)

    def _read(self, **inputs: Any) -> tuple[torch.Tensor, Any]:
        """The next token's logits, (rows, vocabulary), and the attention cache with the inputs added."""
        device = self.network.device
        moved = {name: value.to(device) if torch.is_tensor(value) else value for name, value in inputs.items()}
        output = self.network(**moved, use_cache=True)
        return output.logits[:, -1].float().cpu(), output.cache
