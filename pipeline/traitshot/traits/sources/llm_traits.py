"""Properties and entities from an LLM, asked with the prompts in `prompts/`."""

from functools import partial
from string import Template

from pandas import DataFrame

from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.resources import PROMPTS
from traitshot.data.catalog import domain_for
from traitshot.llm.asking import Question, ask_all
from traitshot.llm.replies import parse_phrases
from traitshot.traits.rows import ENTITY, KINDS, PROPERTY, Row

# How a local model's reply is started for it.
OPENINGS = {
    PROPERTY: "In a picture, you can recognise the {} by its distinctive",
    ENTITY: "The visible parts of the {} include the",
}


def llm_rows(classes: DataFrame, llm: LLMSettings, domain: str | None) -> list[Row]:
    """Ask two questions a class. Classes with one name share the replies."""
    asked, questions = [], []
    for label, name, dataset in zip(classes["label"], classes["name"], classes["dataset"], strict=True):
        for plural, kind in KINDS.items():
            count = getattr(llm, plural)
            prompt = _prompt(plural, name=name, domain=domain or domain_for(dataset), count=count)
            wanted = {"count": count, "avoid": name if kind == PROPERTY else ""}
            subject = f"the {plural} of class {label!r}"
            local_options = wanted | {"opening": OPENINGS[kind].format(name)}
            questions.append(Question(subject, prompt, partial(parse_phrases, **wanted), local_options))
            asked.append((label, kind))
    return [
        Row(label, kind, text, f"llm:{llm.model}")
        for (label, kind), phrases in zip(asked, ask_all(questions, llm), strict=True)
        for text in phrases
    ]


def _prompt(stem: str, **values: object) -> str:
    path = PROMPTS / f"{stem}.txt"
    try:
        return Template(path.read_text(encoding="utf-8-sig")).substitute(values).strip()
    except (OSError, KeyError, ValueError) as error:
        raise TraitshotError(
            f"{path} is not a usable prompt ({first_line(error)}): "
            "it must be UTF-8 text that uses only $name, $domain, $count and $$."
        ) from None
