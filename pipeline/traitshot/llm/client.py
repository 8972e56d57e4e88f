"""One request to an LLM through litellm, which is imported only when there is something to ask."""

import logging
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from traitshot.config.settings import LLMSettings
from traitshot.llm.redaction import redact
from traitshot.llm.replies import OutOfTokens, UnusableReply

LOCAL = "local"

# litellm reports a provider's other endings, errors among them, as "stop" too.
COMPLETE = {"stop", "stop_sequence", "end_turn", "complete", "eos", "eos_token"}

Content = str | list[dict[str, Any]]  # the user message: a text, or parts such as images


class Endpoint:
    """The model that the settings name. `api_base` is the server that litellm will use, or "" for the provider's."""

    def __init__(self, settings: LLMSettings, device: str = "auto") -> None:
        self.settings, self.device = settings, device
        prefix, slash, _ = str(settings.model).partition("/")
        self.provider = prefix if slash else "openai"
        self.is_local = self.provider == LOCAL
        variables = (f"{self.provider.upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
        self.api_base: str = next(filter(None, [settings.api_base, *map(os.environ.get, variables)]), "")

    def opened(self) -> AbstractContextManager[None]:
        """The block for requests. litellm is loaded without its downloads, its `.env` search and its printing."""
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        os.environ["LITELLM_OFFLINE_MODE"] = "True"
        os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
        logging.getLogger("LiteLLM").disabled = True
        import litellm

        litellm.suppress_debug_info = True
        if not self.is_local:
            return nullcontext()
        from traitshot.encoders.runtime import choose_device
        from traitshot.llm.local import serving

        return serving(LOCAL, choose_device(self.device))

    def request(self, content: Content, local_options: Mapping[str, Any]) -> str:
        """The text of a whole reply, from a single attempt."""
        import litellm

        settings = self.settings
        response = litellm.completion(
            model=str(settings.model),
            messages=[{"role": "user", "content": content}],
            api_base=settings.api_base,
            temperature=settings.temperature,
            max_tokens=settings.max_tokens,
            timeout=settings.timeout,
            max_retries=0,
            **(local_options if self.is_local else {}),
        )
        # A short key is a placeholder such as "anything", and may well be a word of the reply.
        return redact(_whole_text(response, settings.max_tokens), self.api_base, shortest=12)


def _whole_text(response: Any, max_tokens: int) -> str:
    if not response.choices:
        raise UnusableReply("the reply was empty")
    choice = response.choices[0]
    details = getattr(choice, "provider_specific_fields", None) or {}
    ending = str(details.get("native_finish_reason") or choice.finish_reason).lower()
    spent = getattr(getattr(response, "usage", None), "completion_tokens", 0)  # Ollama always reports "stop"
    if choice.finish_reason == "length" or spent == max_tokens:
        raise OutOfTokens(f"the reply was cut off at llm.max_tokens={max_tokens}")
    if choice.finish_reason == "content_filter" or getattr(choice.message, "refusal", None):
        raise UnusableReply("the model refused")
    if ending not in COMPLETE:
        raise UnusableReply(f"the reply was cut off by {ending!r}")
    return choice.message.content or ""
