"""What to do about a failed request: whether to repeat it, how soon, and what to tell the user."""

import re

from tenacity import RetryCallState, wait_exponential_jitter

from traitshot.core.errors import TraitshotError, first_line
from traitshot.llm.client import TOKEN_LIMIT, Endpoint
from traitshot.llm.redaction import redact
from traitshot.llm.replies import OutOfTokens, UnusableReply

BACK_OFF = wait_exponential_jitter(max=60)
LONGEST_WAIT = 600  # a server that asks for more has used up a day's quota

# Gemini names its wait in the body, and not in a header.
RETRY_DELAY = re.compile(r"(?:retry_?delay\W+|retry in )(\d+(?:\.\d+)?)s", re.IGNORECASE)

# For several providers, litellm reports a missing key as a server error.
MISSING_KEY = re.compile(r"missing (?:credentials|.{0,30}api.key)|api.key.{0,30}must be set", re.IGNORECASE)

ADVICE = {
    402: "Add credit to the provider's account",
    408: "Raise llm.timeout",
    429: "Lower llm.concurrency, check the account's quota, or run again later",
}


def may_pass(error: BaseException) -> bool:
    """Whether the same request could succeed later."""
    if isinstance(error, UnusableReply):
        return not isinstance(error, OutOfTokens)
    if _is_about_key(error) or _asked_wait(error) > LONGEST_WAIT:
        return False
    return _status_of(error) in (408, 409, 429) or _status_of(error) >= 500


def pause(state: RetryCallState) -> float:
    """Seconds until the next attempt: what the server asks for, or else a growing wait."""
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, UnusableReply):
        return 0
    return _asked_wait(error) or BACK_OFF(state)


def failure(subject: str, error: Exception, endpoint: Endpoint) -> TraitshotError:
    """The cause and what to do, in one line without credentials."""
    said = first_line(Exception(redact(str(error), endpoint.api_base)))[:300].rstrip(". ")
    if isinstance(error, UnusableReply):
        remedy = "check the class's name" if endpoint.is_local else "edit the prompt"
        advice = "Raise it" if isinstance(error, OutOfTokens) else f"Try another llm.model, or {remedy}"
    elif endpoint.is_local:
        advice = "Name a chat model on Hugging Face, or its folder, after local/"
    elif _is_about_key(error):
        provider = getattr(error, "llm_provider", None) or endpoint.provider
        advice = f"Set a valid key in {provider.upper()}_API_KEY, or the provider's own variables"
    elif _status_of(error) == 400 and "temperature" in said:
        advice = "Set llm.temperature to null"
    elif _status_of(error) == 400 and TOKEN_LIMIT.search(said):
        advice = "Lower llm.max_tokens, or set it to null"
    else:
        advice = ADVICE.get(_status_of(error), "Check llm.model (as provider/name) and llm.api_base")
    return TraitshotError(f"{endpoint.model} failed on {subject}: {said}. {advice}.")


def _asked_wait(error: BaseException | None) -> float:
    """The seconds that the server asks for, or 0."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    try:
        return float(headers["retry-after"])
    except (KeyError, ValueError):
        return max(map(float, RETRY_DELAY.findall(f"{error} {getattr(error, 'body', '')}")), default=0)


def _status_of(error: BaseException) -> int:
    """The HTTP status that litellm gives its errors. A time-out has 408, and no connection has 500."""
    return getattr(error, "status_code", None) or 0


def _is_about_key(error: BaseException) -> bool:
    return _status_of(error) in (401, 403) or bool(MISSING_KEY.search(str(error)))
