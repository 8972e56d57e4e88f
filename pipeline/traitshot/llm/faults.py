"""What to do about a failed request: whether to repeat it, how soon, and what to tell the user."""

import re

from tenacity import RetryCallState, wait_exponential_jitter

from traitshot.core.errors import first_line
from traitshot.llm.client import Endpoint
from traitshot.llm.redaction import redact
from traitshot.llm.replies import UnusableReply

LONGEST_WAIT = 60
BACK_OFF = wait_exponential_jitter(max=LONGEST_WAIT)

# For several providers, litellm reports a missing key as a server error.
MISSING_KEY = re.compile(r"missing (?:credentials|.{0,30}api.key)|api.key.{0,30}must be set", re.IGNORECASE)

ADVICE = {
    402: "Add credit to the provider's account",
    408: "Raise llm.timeout",
    429: "Lower llm.concurrency, check the account's quota, or run again later",
}


def may_pass(error: BaseException, endpoint: Endpoint) -> bool:
    """Whether the same request could succeed later."""
    if isinstance(error, UnusableReply):
        return True
    status = _status_of(error)
    return not endpoint.is_local and not _is_about_key(error) and (status in (408, 409, 429) or status >= 500)


def pause(state: RetryCallState) -> float:
    """Seconds until the next attempt: what the server asks for, or else a growing wait."""
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, UnusableReply):
        return 0
    headers = getattr(error, "litellm_response_headers", None) or {}
    try:
        return min(LONGEST_WAIT, float(headers["retry-after"]))
    except (KeyError, ValueError):
        return BACK_OFF(state)


def explain(error: Exception, endpoint: Endpoint) -> str:
    """The cause and what to do, in one line without credentials."""
    said = first_line(Exception(redact(str(error), endpoint.api_base)))[:300].rstrip(". ")
    if isinstance(error, UnusableReply):
        advice = "Raise it" if "max_tokens" in said else "Try another llm.model, or edit the prompt"
    elif endpoint.is_local:
        advice = "Name a chat model on Hugging Face, or its folder, after local/"
    elif _is_about_key(error):
        provider = getattr(error, "llm_provider", None) or endpoint.provider
        advice = f"Set a valid key in {provider.upper()}_API_KEY, or the provider's own variables"
    elif _status_of(error) == 400 and "temperature" in said:
        advice = "Set llm.temperature to null"
    else:
        advice = ADVICE.get(_status_of(error), "Check llm.model (as provider/name) and llm.api_base")
    return f"{said}. {advice}."


def _status_of(error: BaseException) -> int:
    """The HTTP status that litellm gives its errors. A time-out has 408, and no connection has 500."""
    return getattr(error, "status_code", None) or 0


def _is_about_key(error: BaseException) -> bool:
    return _status_of(error) in (401, 403) or bool(MISSING_KEY.search(str(error)))
