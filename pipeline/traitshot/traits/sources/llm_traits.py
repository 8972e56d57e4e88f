"""Properties and entities from an LLM, asked with the prompts in `prompts/`."""

from collections.abc import Mapping, Sequence
from functools import partial
from string import Template

from pandas import DataFrame

from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.resources import prompt_file
from traitshot.data.catalog import domain_for
from traitshot.llm.asking import ask_all
from traitshot.llm.client import Content, full_name
from traitshot.llm.question import Question
from traitshot.llm.replies import parse_phrases
from traitshot.llm.vision import photo_message
from traitshot.traits.rows import KINDS, Row
from traitshot.traits.sources.local_lists import FORMS, local_question


def llm_rows(
    classes: DataFrame, llm: LLMSettings, domain: str | None, kinds: Mapping[str, str] = KINDS, device: str = "auto"
) -> list[Row]:
    """Ask one question per class and kind. Classes with one name share the replies."""
    asked, questions = [], []
    for label, name, dataset in zip(classes["label"], classes["name"], classes["dataset"], strict=True):
        for plural, kind in kinds.items():
            subject, count = f"the {plural} of class {label!r}", getattr(llm, plural)
            questions.append(phrase_question(subject, plural, count, name=name, domain=domain or domain_for(dataset)))
            asked.append((label, kind))
    return [
        Row(label, kind, text, f"llm:{full_name(llm.model)}")
        for (label, kind), phrases in zip(asked, ask_all(questions, llm, device), strict=True)
        for text in phrases
    ]


def phrase_question(
    subject: str, stem: str, count: int, photos: Sequence[bytes] = (), **values: str
) -> Question[list[str]]:
    """A request for `count` phrases, from the prompt `stem`. Only an entity may mention the class's `name`."""

    def message(text: str) -> Content:
        return photo_message(text, photos) if photos else text

    prompt, request = filled_prompt(stem, **values, count=count), FORMS[stem].request.format(**values)
    avoid = "" if stem == "entities" else values["name"]
    local = local_question(subject, FORMS[stem], message(request), count, avoid, request)
    return Question(subject, message(prompt), partial(parse_phrases, count=count, avoid=avoid, prompt=prompt), local)


def filled_prompt(stem: str, **values: object) -> str:
    path = prompt_file(f"{stem}.txt")
    try:
        return Template(path.read_text(encoding="utf-8-sig")).substitute(values).strip()
    except (OSError, KeyError, ValueError) as error:
        raise TraitshotError(
            f"{path} is not a usable prompt ({first_line(error)}): "
            f"it must be UTF-8 text that uses only {', '.join(f'${name}' for name in values)} and $$."
        ) from None
