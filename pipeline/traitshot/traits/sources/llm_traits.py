"""Properties and entities from an LLM, asked with the prompts in `prompts/`."""

from collections.abc import Mapping
from functools import partial
from string import Template

from pandas import DataFrame

from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.resources import prompt_file
from traitshot.data.catalog import domain_for
from traitshot.llm.asking import Question, ask_all
from traitshot.llm.client import Content
from traitshot.llm.replies import parse_phrases
from traitshot.traits.rows import ENTITY, KINDS, PROPERTY, Row

# How a local model's reply is started for it.
OPENINGS = {
    PROPERTY: "In a picture, you can recognise the {} by its distinctive",
    ENTITY: "The visible parts of the {} include the",
}


def llm_rows(
    classes: DataFrame, llm: LLMSettings, domain: str | None, kinds: Mapping[str, str] = KINDS, device: str = "auto"
) -> list[Row]:
    """Ask one question per class and kind. Classes with one name share the replies."""
    asked, questions = [], []
    for label, name, dataset in zip(classes["label"], classes["name"], classes["dataset"], strict=True):
        for plural, kind in kinds.items():
            count = getattr(llm, plural)
            prompt = filled_prompt(plural, name=name, domain=domain or domain_for(dataset), count=count)
            subject, avoid = f"the {plural} of class {label!r}", name if kind == PROPERTY else ""
            questions.append(phrase_question(subject, prompt, count, avoid, OPENINGS[kind].format(name)))
            asked.append((label, kind))
    return [
        Row(label, kind, text, f"llm:{llm.model}")
        for (label, kind), phrases in zip(asked, ask_all(questions, llm, device), strict=True)
        for text in phrases
    ]


def phrase_question(subject: str, content: Content, count: int, avoid: str, opening: str) -> Question[list[str]]:
    """A request for `count` phrases that do not mention `avoid`. A local model's reply starts with `opening`."""
    parse = partial(parse_phrases, count=count, avoid=avoid)
    return Question(subject, content, parse, {"count": count, "avoid": avoid, "opening": opening})


def filled_prompt(stem: str, **values: object) -> str:
    path = prompt_file(f"{stem}.txt")
    try:
        return Template(path.read_text(encoding="utf-8-sig")).substitute(values).strip()
    except (OSError, KeyError, ValueError) as error:
        raise TraitshotError(
            f"{path} is not a usable prompt ({first_line(error)}): "
            f"it must be UTF-8 text that uses only {', '.join(f'${name}' for name in values)} and $$."
        ) from None
