"""Asking an LLM many questions at once, and paying for each answer once."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import astuple

from tenacity import Retrying, retry_if_exception, stop_after_attempt

from traitshot.config.settings import LLMSettings
from traitshot.core.console import logger, progress
from traitshot.core.store import Store, key_of
from traitshot.llm.client import Endpoint
from traitshot.llm.faults import failure, may_pass, pause
from traitshot.llm.question import Question, T
from traitshot.llm.redaction import without_login
from traitshot.llm.replies import UnusableReply

NOTICED_WAIT = 10


def ask_all(questions: Sequence[Question[T]], settings: LLMSettings, device: str = "auto") -> list[T]:
    """The answers, in order. Only questions without a stored reply are sent, and equal ones once.

    `device` is where a `local/` model runs.
    """
    endpoint, store = Endpoint(settings), Store("llm")
    if endpoint.is_local:
        questions = [question.local or question for question in questions]
    keys = [_key(question, endpoint) for question in questions]
    answers: dict[str, T] = {}
    pending: dict[str, Question[T]] = {}
    for key, question in zip(keys, questions, strict=True):
        if stored := store.get(key):
            with suppress(UnusableReply):
                answers[key] = question.parse(stored.decode())
        if key not in answers:
            pending.setdefault(key, question)
    if pending and endpoint.is_local:
        from traitshot.llm.local import answer_locally

        answers |= answer_locally(pending, endpoint, store, device)
    elif pending:
        answers |= _Run(endpoint, store).answer(pending)
    return [answers[key] for key in keys]


def _key(question: Question[T], endpoint: Endpoint) -> str:
    # max_tokens is left out: it does not change a whole reply, and raising it must not pay for those again.
    sampling = astuple(question.sampling) if endpoint.is_local else None
    server = without_login(endpoint.api_base).rstrip("/")
    return key_of(endpoint.model, server, endpoint.settings.temperature, question.content, sampling)


class _Run:
    """Concurrent requests that stop together at the first fatal error."""

    def __init__(self, endpoint: Endpoint, store: Store) -> None:
        self.endpoint = endpoint
        self.store = store
        self.stopped = threading.Event()

    def answer(self, questions: Mapping[str, Question[T]]) -> dict[str, T]:
        answers = {}
        self.endpoint.open()
        with (
            progress("Asking the LLM", len(questions), "reply") as bar,
            # Leaving the pool waits for the requests under way, so replies that are paid for get stored.
            ThreadPoolExecutor(self.endpoint.settings.concurrency) as pool,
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

    def _ask(self, key: str, question: Question[T]) -> T:
        endpoint = self.endpoint
        attempts = Retrying(
            retry=retry_if_exception(may_pass),
            stop=stop_after_attempt(endpoint.settings.retries + 1),
            wait=pause,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            for attempt in attempts:
                if self.stopped.is_set():
                    raise CancelledError
                with attempt:
                    reply = endpoint.request(question.content)
                    answer = question.parse(reply)
        except CancelledError:
            raise
        except Exception as error:
            self.stopped.set()
            fatal = failure(question.subject, error, endpoint)
        else:
            self.store.put(key, reply.encode(errors="replace"))
            return answer
        # Raised out here so that the provider's exception, which may hold a key, is not chained to it.
        raise fatal

    def _sleep(self, seconds: float) -> None:
        if seconds >= NOTICED_WAIT:
            logger.info(f"{self.endpoint.model} is busy. Trying again in {seconds:.0f} s.")
        self.stopped.wait(seconds)
