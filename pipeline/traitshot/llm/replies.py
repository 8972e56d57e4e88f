"""Reading a list of phrases or a caption out of an LLM's reply."""

import json
import re
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field, StringConstraints, ValidationError

from traitshot.core.text import folded, tidy

# Many chat templates write the opening tag themselves, so that a reply has only the closing one.
REASONING_TAG = r"(?:think|thinking|thought|reasoning)"
REASONING_START = re.compile(rf"(?i:[<\[◁]{REASONING_TAG}[>\]▷])|\A\s*analysis(?=[^\sa-z])")
REASONING_END = re.compile(rf"(?i:[<\[◁]/{REASONING_TAG}[>\]▷])|assistant\s?final|\A\s*final(?=[^\sa-z])")
# Without these, a reply in channels reads the same whether or not the server has stripped them.
CHANNEL_TOKEN = re.compile(r"<\|\w+\|>")
TEXT_OR_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*"?)|,(?=\s*[\]}])')
JSON_START = re.compile(r'[{\[]\s*"')
LIST_ITEM = re.compile(r"^[ \t]*(?:[-*•+]|\d+[.)])[ \t]+(\S.*)", re.MULTILINE)
REFUSAL = re.compile(
    r"\b(?:I(?:['’]m| am) (?:sorry|afraid|unable|not able|not allowed|not comfortable|not going to)|I['’]d rather not"
    r"|I (?:apologi[sz]e|(?:can|could|will|do) ?not|(?:can|couldn|won|don)['’]t|(?:must|have to) decline)"
    r"|my apologies|(?:content|usage|safety) (?:polic(?:y|ies)|guidelines)"
    r"|(?:image|photo|picture|request) (?:can|could) ?not be"
    r"|as an AI|as a language model|no (?:image|photo|picture) (?:was|is|has been) (?:provided|attached))\b"
    r"|\A\W*(?:sorry|unable to|cannot|please (?:provide|upload|share))\b",
    re.IGNORECASE,
)
UNFINISHED = re.compile(r"(?:[,;:(–—…-]|\.\.\.|\b(?:an?|the|and|or|of|with|in|on|at|to|by|for|its|is|are|has|that))\Z")


class UnusableReply(Exception):
    """The model answered, but not with what was asked for. Another attempt may do better."""


class OutOfTokens(UnusableReply):
    """The reply reached `llm.max_tokens`. Another attempt would cost as much, and end the same way."""


class Reply(BaseModel):
    phrases: list[Annotated[str, StringConstraints(max_length=500)]] = Field(
        validation_alias=AliasChoices("phrases", "properties", "entities")
    )


def parse_phrases(reply: str, count: int, avoid: str = "", prompt: str = "") -> list[str]:
    """Up to `count` different phrases from JSON or a plain list, less echoes of `prompt` and mentions of `avoid`."""
    reply = _without_reasoning(reply)
    lists = _json_lists(reply) if JSON_START.search(reply) else [_phrases_in(_list_items(reply, count))]
    if not any(lists):
        raise UnusableReply('the reply is not {"phrases": [...]} with short texts')
    phrases = [own for own in lists if own][-1]  # those before it are drafts
    if any(REFUSAL.search(phrase) for phrase in phrases):
        raise UnusableReply("the model refused")
    kept: dict[str, str] = {}
    for phrase in phrases:
        if not mentions(phrase, avoid) and not mentions(prompt, phrase):
            kept.setdefault(folded(phrase), tidy(phrase))
    if not kept:
        raise UnusableReply("the reply has no phrase of its own" + (f" without the name {avoid!r}" if avoid else ""))
    return list(kept.values())[:count]


def parse_caption(reply: str) -> str:
    """The reply on one line, unless it is empty, a refusal or a sentence that breaks off."""
    caption = tidy(_without_reasoning(reply)).strip('"“”')
    if not any(map(str.isalpha, caption)):
        raise UnusableReply("the reply was empty")
    if REFUSAL.search(caption):
        raise UnusableReply("the model refused")
    if UNFINISHED.search(caption):
        raise UnusableReply("the reply was cut off")
    return caption


def mentions(text: str, name: str) -> bool:
    """Whether `name` is among the words of `text`, in the singular or the plural."""
    text, name = folded(text.replace("-", " ")), folded(name.replace("-", " "))
    if name in ("", "a"):  # a class of letters does not cost every phrase with an article
        return False
    forms = {name, name + "s", name + "es", re.sub("y$", "ies", name), re.sub("(?<=..[^s])s$", "", name)}
    # Not \b, which finds no boundary in scripts that are written without spaces.
    return any(re.search(rf"(?<![a-z0-9]){re.escape(form)}(?![a-z0-9])", text) for form in forms)


def _without_reasoning(reply: str) -> str:
    """What follows the last reasoning. If the reasoning never ends, nothing does."""
    return REASONING_START.split(REASONING_END.split(CHANNEL_TOKEN.sub("", reply))[-1])[0]


def _json_lists(text: str) -> list[list[str]]:
    """The phrases of each JSON object in the text or, if none has any, of each bare list."""
    values, end = [], 0
    while start := JSON_START.search(text, end):
        text = TEXT_OR_TRAILING_COMMA.sub(r"\1", text[start.start() :])
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text)
        except json.JSONDecodeError as error:
            value, end = None, max(error.pos, 1)
        except RecursionError:
            value, end = None, len(text)
        values.append(value)
    if values[-1] is None:
        raise UnusableReply("the reply's JSON is malformed or cut off")
    of_objects = [_phrases_in(value) for value in values if isinstance(value, dict)]
    return of_objects if any(of_objects) else list(map(_phrases_in, values))


def _phrases_in(value: object) -> list[str]:
    try:
        phrases = Reply.model_validate({"phrases": value} if isinstance(value, list) else value).phrases
    except ValidationError:
        return []
    return [phrase for phrase in phrases if any(map(str.isalpha, phrase))]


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
