"""One request to an LLM through litellm, which is imported only when there is something to ask."""

import json
import logging
import os
import re
import warnings
from contextlib import suppress
from typing import Any

from traitshot.config.settings import LLMSettings
from traitshot.llm.redaction import redact
from traitshot.llm.replies import OutOfTokens, UnusableReply

LOCAL = "local"
BEST_LOCAL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
BEST_LOCAL_VISION = "local/HuggingFaceTB/SmolVLM-256M-Instruct"

# litellm reports every ending that it does not know as "stop", errors among them.
NORMAL_ENDING = re.compile("stop|end|eos|complete")
CLOSED_TEXT = re.compile(r"[\]}`.!?。]\s*\Z")
TOKEN_LIMIT = re.compile(r"\bmax_\w*tokens\b")

Content = str | list[dict[str, Any]]  # the user message: a text, or parts such as images


def full_name(model: str | None) -> str:
    return BEST_LOCAL if model == LOCAL else str(model)


class Endpoint:
    """The model that the settings name. `api_base` is the server that litellm will use, or "" for the provider's."""

    def __init__(self, settings: LLMSettings) -> None:
        self.settings, self.model = settings, full_name(settings.model)
        prefix, slash, _ = self.model.partition("/")
        self.provider = prefix if slash else "openai"
        self.is_local = self.provider == LOCAL
        variables = (f"{self.provider.upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
        self.api_base: str = next(filter(None, [settings.api_base, *map(os.environ.get, variables)]), "")
        self._limit = "max_tokens"  # what this server calls the longest reply

    def open(self) -> None:
        """Load litellm without its downloads, its `.env` search and its printing."""
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        os.environ["LITELLM_OFFLINE_MODE"] = "True"
        os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
        logging.getLogger("LiteLLM").disabled = True
        warnings.filterwarnings("ignore", "Pydantic serializer warnings")
        import litellm

        litellm.suppress_debug_info = True

    def request(self, content: Content) -> str:
        """The text of a whole reply. If the server names another word for the token limit, it is asked with that."""
        import litellm

        try:
            response = self._response(content, limit := self._limit)
        except litellm.BadRequestError as error:
            named = TOKEN_LIMIT.findall(str(error))
            if limit not in named or not (others := [name for name in named if name != limit]):
                raise
            self._limit = others[0]
            response = self._response(content, others[0])
        # A short key is a placeholder such as "anything", and may well be a word of the reply.
        return redact(_whole_text(response, self.settings.max_tokens), self.api_base, shortest=12)

    def _response(self, content: Content, limit: str) -> Any:
        import litellm

        settings, bodies = self.settings, []
        try:
            return litellm.completion(
                model=self.model,
                messages=[{"role": "user", "content": content}],
                api_base=settings.api_base,
                temperature=settings.temperature,
                timeout=settings.timeout,
                max_retries=0,
                logger_fn=lambda call: bodies.append(call.get("original_response")),
                **({limit: settings.max_tokens} if settings.max_tokens else {}),
            )
        except Exception as error:
            if "Invalid response object" not in str(error):
                raise
        for body in bodies:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                return litellm.ModelResponse(**_with_plain_text(json.loads(body)))
        raise UnusableReply("the server's answer is not a chat completion")


def _with_plain_text(body: dict[str, Any]) -> dict[str, Any]:
    """litellm refuses a message in typed parts. Those of type `text` are the reply, and the rest is reasoning."""
    choice = body["choices"][0]
    text = "".join(part["text"] for part in choice["message"]["content"] if part["type"] in ("text", "output_text"))
    message = {"role": "assistant", "content": text}
    return {"choices": [{"message": message, "finish_reason": choice["finish_reason"]}], "usage": body.get("usage")}


def _whole_text(response: Any, max_tokens: int | None) -> str:
    if not response.choices:
        raise UnusableReply("the reply was empty")
    choice = response.choices[0]
    details, text = getattr(choice, "provider_specific_fields", None) or {}, choice.message.content or ""
    ending = str(details.get("native_finish_reason") or choice.finish_reason).lower()
    spent = getattr(getattr(response, "usage", None), "completion_tokens", 0)  # Ollama always reports "stop"
    if choice.finish_reason == "length" or spent == max_tokens:
        raise OutOfTokens(f"the reply was cut off at llm.max_tokens={max_tokens or 'null'}")
    if choice.finish_reason == "content_filter" or getattr(choice.message, "refusal", None):
        raise UnusableReply("the model refused")
    if "error" in ending or not (NORMAL_ENDING.match(ending) or CLOSED_TEXT.search(text)):
        raise UnusableReply(f"the reply was cut off by {ending!r}")
    return text
