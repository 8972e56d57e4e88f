"""Reading a list of phrases out of an LLM's reply."""

import json
import re
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field, StringConstraints, ValidationError

from traitshot.core.text import folded, tidy

THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
JSON_START = re.compile(r'[{\[]\s*"')
LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•+]|\d+[.)])[ \t]+(\S.*)", re.MULTILINE)
REFUSAL = re.compile(
    r"\b(?:I(?:['’]m| am) (?:sorry|unable|not able)"
    r"|I (?:apologi[sz]e|can ?not|can['’]t|won['’]t)|as an AI)\b",
    re.IGNORECASE,
)
SENTENCE_END = re.compile(r"[.:!?\n]")
FILLER = re.compile(r"^(?:(?:and|or|including|with|such as|its|their|the|an?)(?: |$))+")
PHRASE = re.compile(r"(?!(?:which|that|etc)\b)[^\W\d][\w'-]*(?: [\w'-]+){0,7}")


class UnusableReply(Exception):
    """The model answered, but not with what was asked for. Another attempt may do better."""


class Reply(BaseModel):
    phrases: list[Annotated[str, StringConstraints(max_length=500)]] = Field(
        validation_alias=AliasChoices("phrases", "properties", "entities")
    )


def parse_phrases(reply: str, count: int, avoid: str = "") -> list[str]:
    """Up to `count` different phrases from JSON or a plain list, less those that mention `avoid`."""
    reply = THINKING.sub("", reply)
    start = JSON_START.search(reply)
    found = _json_value(reply[start.start() :]) if start else _list_items(reply, count)
    try:
        phrases = Reply.model_validate({"phrases": found} if isinstance(found, list) else found).phrases
    except ValidationError:
        raise UnusableReply('the reply is not {"phrases": [...]} with short texts') from None
    if any(REFUSAL.search(phrase) for phrase in phrases):
        raise UnusableReply("the model refused")
    kept: dict[str, str] = {}
    for phrase in phrases:
        if any(map(str.isalpha, phrase)) and not mentions(phrase, avoid):
            kept.setdefault(folded(phrase), tidy(phrase))
    if not kept:
        raise UnusableReply("the reply has no phrase" + (f" without the name {avoid!r}" if avoid else ""))
    return list(kept.values())[:count]


def listed_phrases(ending: str) -> list[str]:
    """The items in the rest of a sentence. If it has no end, the last item is cut off and left out."""
    sentence, *rest = SENTENCE_END.split(ending.lower())
    items = re.split("[,;]", sentence)
    phrases = (FILLER.sub("", item.strip()) for item in (items if rest else items[:-1]))
    return [phrase for phrase in phrases if PHRASE.fullmatch(phrase)]


def mentions(text: str, name: str) -> bool:
    """Whether `name` is among the words of `text`, in the singular or the plural."""
    text, name = folded(text.replace("-", " ")), folded(name.replace("-", " "))
    if name in ("", "a"):  # a class of letters does not cost every phrase with an article
        return False
    forms = {name, name + "s", name + "es", re.sub("y$", "ies", name), re.sub("(?<=..[^s])s$", "", name)}
    # Not \b, which finds no boundary in scripts that are written without spaces.
    return any(re.search(rf"(?<![a-z0-9]){re.escape(form)}(?![a-z0-9])", text) for form in forms)


def _json_value(text: str) -> object:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text)[0]
    except ValueError:
        raise UnusableReply("the reply's JSON is malformed or cut off") from None


def _list_items(reply: str, count: int) -> list[str]:
    if REFUSAL.search(reply):
        raise UnusableReply("the model refused")
    items = [item.replace("**", "").strip(' \r,"“”`') for item in LIST_ITEM.findall(reply)]
    if not items:
        raise UnusableReply("the reply is neither JSON nor a list")
    # A plain list has no closing bracket, so only its length shows that it is whole.
    if len(items) < count:
        raise UnusableReply(f"the reply's list stops after {len(items)} of {count} phrases")
    return items
