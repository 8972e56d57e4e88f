"""Answering questions in batches, with a Hugging Face chat model in this process."""

from collections.abc import Callable, Iterator, Mapping

from traitshot.core.console import logger, progress
from traitshot.core.errors import TraitshotError
from traitshot.core.store import Store
from traitshot.encoders.runtime import choose_device
from traitshot.llm.chat_model import ChatModel, Draw, has_ended
from traitshot.llm.client import LOCAL, Endpoint
from traitshot.llm.faults import failure
from traitshot.llm.question import BETWEEN_DRAWS, Question, T
from traitshot.llm.replies import UnusableReply
from traitshot.llm.vision import prompt_and_photos

DRAWS_AT_ONCE = 32  # a step reads all the weights for any number of draws, but each draw has its own attention cache
TEMPERATURE = 0.8


def answer_locally(questions: Mapping[str, Question[T]], endpoint: Endpoint, store: Store, device: str) -> dict[str, T]:
    """Each batch's replies are stored as soon as it ends. Questions with unusable ones are then asked again."""
    name, place = endpoint.model.removeprefix(f"{LOCAL}/"), choose_device(device)
    logger.info(f"Running {name} on this machine. Its weights are downloaded on first use.")
    answers: dict[str, T] = {}
    key = next(iter(questions))
    try:
        model = ChatModel(name, place)
        with progress("Asking the LLM", len(questions), "reply") as bar:
            for attempt in range(endpoint.settings.retries + 1):
                faults = {}
                for batch in _batches({key: own for key, own in questions.items() if key not in answers}):

                    def advance(share: float, size: int = len(batch)) -> None:
                        bar.update(max(0, len(answers) + int(share * size) - bar.n))

                    for key, reply in _replies(model, batch, endpoint, attempt, advance).items():
                        try:
                            answers[key] = batch[key].parse(_whole(reply, batch[key]))
                            store.put(key, reply.encode(errors="replace"))
                        except UnusableReply as fault:
                            faults[key] = fault
                    advance(0)
        for key in faults:
            raise faults[key]
    except (TraitshotError, UnusableReply, OSError, ValueError, RuntimeError, ImportError) as error:
        raise failure(questions[key].subject, error, endpoint) from None
    return answers


def _batches(questions: Mapping[str, Question[T]]) -> Iterator[dict[str, Question[T]]]:
    """Questions that share their worked examples go together. One with photos goes alone."""
    alike: dict[object, list[str]] = {}
    for key, question in questions.items():
        alike.setdefault(question.sampling if isinstance(question.content, str) else key, []).append(key)
    for keys in alike.values():
        size = max(1, DRAWS_AT_ONCE // questions[keys[0]].sampling.draws)
        for start in range(0, len(keys), size):
            yield {key: questions[key] for key in keys[start : start + size]}


def _replies(
    model: ChatModel,
    batch: Mapping[str, Question[T]],
    endpoint: Endpoint,
    attempt: int,
    advance: Callable[[float], None],
) -> dict[str, str]:
    """The first draw of the first attempt is the likeliest reply. The others are seeded by the question."""
    draws, given = [], endpoint.settings.temperature
    for key, question in batch.items():
        (prompt, photos), sampling = prompt_and_photos(question.content), question.sampling
        for number in range(attempt * sampling.draws, (attempt + 1) * sampling.draws):
            temperature = 0 if number == 0 else TEMPERATURE if given is None else given
            draws.append(Draw([*sampling.examples, prompt], sampling.opening, temperature, int(key[:8], 16) + number))
    length = min(sampling.length, endpoint.settings.max_tokens or sampling.length)
    texts = iter(model.sentences(draws, photos, length, advance))
    return {key: BETWEEN_DRAWS.join(next(texts) for _ in range(sampling.draws)) for key in batch}


def _whole(reply: str, question: Question[T]) -> str:
    if question.sampling.draws == 1 and not has_ended(reply):
        raise UnusableReply("the reply was cut off")
    return reply
