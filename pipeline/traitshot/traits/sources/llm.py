"""Asking an LLM many questions through litellm, and paying for each answer once."""

import logging
import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Generic, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential_jitter

from traitshot.config.settings import LLMSettings
from traitshot.core.console import progress
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.store import Store, key_of
from traitshot.traits.sources.redaction import redact, without_login

T = TypeVar("T")

LOCAL = "local"
LONGEST_WAIT = 60
BACK_OFF = wait_exponential_jitter(max=LONGEST_WAIT)

# litellm reports a provider's other endings, errors among them, as "stop" too.
COMPLETE = {"stop", "stop_sequence", "end_turn", "complete", "eos", "eos_token"}

# For several providers, litellm reports a missing key as a server error.
MISSING_KEY = re.compile(r"missing (?:credentials|.{0,30}api.key)|api.key.{0,30}must be set", re.IGNORECASE)


class UnusableReply(Exception):
    """The model answered, but not with what was asked for. Another attempt may do better."""


@dataclass(frozen=True)
class Question(Generic[T]):
    """One request. `parse` turns the reply into an answer or raises `UnusableReply`."""

    subject: str  # for errors: "the properties of class 'cat'"
    content: str | list[dict[str, Any]]  # the user message: a text, or parts such as images
    parse: Callable[[str], T]
    local_options: Mapping[str, Any] = field(default_factory=dict)  # sent only to a `local/` model


def ask_all(questions: Sequence[Question[T]], settings: LLMSettings) -> list[T]:
    """The answers, in order. Only questions without a stored reply are sent, and equal ones once."""
    store = Store("llm")
    keys = [_key(question, settings) for question in questions]
    answers: dict[str, T] = {}
    pending: dict[str, Question[T]] = {}
    for key, question in zip(keys, questions, strict=True):
        if stored := store.get(key):
            with suppress(UnusableReply):
                answers[key] = question.parse(stored.decode())
        if key not in answers:
            pending.setdefault(key, question)
    if pending:
        answers |= _Run(settings, store).answer(pending)
    return [answers[key] for key in keys]


def _provider(settings: LLMSettings) -> str:
    prefix, slash, _ = str(settings.model).partition("/")
    return prefix if slash else "openai"


def _api_base(settings: LLMSettings) -> str:
    """The server that litellm will use, if it is not the provider's own."""
    variables = (f"{_provider(settings).upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
    return next(filter(None, [settings.api_base, *map(os.environ.get, variables)]), "")


def _key(question: Question[T], settings: LLMSettings) -> str:
    # max_tokens is left out: it does not change a whole reply, and raising it must not pay for those again.
    options = dict(question.local_options) if _provider(settings) == LOCAL else None
    server = without_login(_api_base(settings)).rstrip("/")
    return key_of(settings.model, server, settings.temperature, question.content, options)


def _import_litellm() -> ModuleType:
    """litellm, without its own downloads, its search for a `.env` file, and its printing."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_OFFLINE_MODE"] = "True"
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    logging.getLogger("LiteLLM").disabled = True
    import litellm

    litellm.suppress_debug_info = True
    return litellm


class _Run:
    """Concurrent requests that stop together at the first fatal error."""

    def __init__(self, settings: LLMSettings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.local = _provider(settings) == LOCAL
        self.litellm = _import_litellm()
        self.stopped = threading.Event()

    def answer(self, questions: Mapping[str, Question[T]]) -> dict[str, T]:
        answers = {}
        with (
            self._serving(),
            progress("Asking the LLM", len(questions), "reply") as bar,
            # Leaving the pool waits for the requests under way, so replies that are paid for get stored.
            ThreadPoolExecutor(1 if self.local else self.settings.concurrency) as pool,
        ):
            try:
                futures = {pool.submit(self._ask, key, question): key for key, question in questions.items()}
                for future in as_completed(futures):
                    with suppress(CancelledError):
                        answers[futures[future]] = future.result()
                        bar.update()
            finally:
                self.stopped.set()
        return answers

    def _serving(self) -> AbstractContextManager[None]:
        if not self.local:
            return nullcontext()
        from traitshot.traits.sources.local_llm import serving

        return serving(LOCAL)

    def _ask(self, key: str, question: Question[T]) -> T:
        attempts = Retrying(
            retry=retry_if_exception(self._may_pass),
            stop=stop_after_attempt(self.settings.retries + 1),
            wait=_pause,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            for attempt in attempts:
                with attempt:
                    reply = self._request(question, attempt.retry_state.attempt_number)
                    answer = question.parse(reply)
        except CancelledError:
            raise
        except Exception as error:
            self.stopped.set()
            cause = self._explain(error)
        else:
            self.store.put(key, reply.encode(errors="replace"))
            return answer
        # Raised out here so that the provider's exception, which may hold a key, is not chained to it.
        raise TraitshotError(f"{self.settings.model} failed on {question.subject}: {cause}")

    def _request(self, question: Question[T], attempt: int) -> str:
        if self.stopped.is_set():
            raise CancelledError
        settings = self.settings
        response = self.litellm.completion(
            model=settings.model,
            messages=[{"role": "user", "content": question.content}],
            api_base=settings.api_base,
            temperature=settings.temperature,
            max_tokens=settings.max_tokens,
            timeout=settings.timeout,
            max_retries=0,
            **({"attempt": attempt, **question.local_options} if self.local else {}),
        )
        choice = response.choices[0]
        details = getattr(choice, "provider_specific_fields", None) or {}
        ending = str(details.get("native_finish_reason") or choice.finish_reason).lower()
        if choice.finish_reason == "length":
            raise UnusableReply(f"the reply was cut off at llm.max_tokens={settings.max_tokens}")
        if choice.finish_reason == "content_filter" or getattr(choice.message, "refusal", None):
            raise UnusableReply("the model refused")
        if ending not in COMPLETE:
            raise UnusableReply(f"the reply was cut off by {ending!r}")
        # A short key is a placeholder such as "anything", and may well be a word of the reply.
        return redact(choice.message.content or "", _api_base(settings), shortest=12)

    def _sleep(self, seconds: float) -> None:
        self.stopped.wait(seconds)

    def _may_pass(self, error: BaseException) -> bool:
        """Whether the same request could succeed later."""
        if isinstance(error, UnusableReply):
            return True
        status = getattr(error, "status_code", None) or 0
        return not self.local and not _is_about_key(error) and (status in (408, 409, 429) or status >= 500)

    def _explain(self, error: Exception) -> str:
        said = first_line(Exception(redact(str(error), _api_base(self.settings))))[:300].rstrip(". ")
        if isinstance(error, UnusableReply):
            advice = "Raise it" if "max_tokens" in said else "Try another llm.model, or edit the prompt"
        elif self.local:
            advice = "Name a chat model on Hugging Face, or its folder, after local/"
        elif _is_about_key(error):
            provider = getattr(error, "llm_provider", None) or _provider(self.settings)
            advice = f"Set a valid key in {provider.upper()}_API_KEY, or the provider's own variables"
        elif isinstance(error, self.litellm.Timeout):
            advice = "Raise llm.timeout"
        elif isinstance(error, self.litellm.RateLimitError):
            advice = "Lower llm.concurrency, or run again later"
        else:
            advice = "Check llm.model (as provider/name) and llm.api_base"
        return f"{said}. {advice}."


def _is_about_key(error: BaseException) -> bool:
    return getattr(error, "status_code", None) in (401, 403) or bool(MISSING_KEY.search(str(error)))


def _pause(state: RetryCallState) -> float:
    """Seconds until the next attempt: what the server asks for, or else a growing wait."""
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, UnusableReply):
        return 0
    headers = getattr(error, "litellm_response_headers", None) or {}
    try:
        return min(float(headers["retry-after"]), LONGEST_WAIT)
    except (KeyError, ValueError):
        return BACK_OFF(state)
