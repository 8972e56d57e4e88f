"""Reading a list of phrases or a caption out of an LLM's reply."""

import json
import re
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field, StringConstraints, ValidationError

from traitshot.core.text import folded, tidy

# Many chat templates write the opening tag themselves, so that a reply has only the closing one.
REASONING_TAG = r"(?:think|thinking|thought|reasoning)"
REASONING_START = re.compile(rf"[<\[◁]{REASONING_TAG}[>\]▷]", re.IGNORECASE)
REASONING_END = re.compile(rf"[<\[◁]/{REASONING_TAG}[>\]▷]|<\|channel\|>final<\|message\|>", re.IGNORECASE)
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
SENTENCE_END = re.compile(r"[.:!?\n]")
FILLER = re.compile(r"^(?:(?:and|or|including|with|such as|it has|its|their|the|an?)(?: |$))+")
VAGUE = re.compile(  # what a trait is about, where the trait itself is missing
    r"(?:(?:and|overall|unique|distinctive|visual|physical"
    r"|appearance|characteristic|feature|propert(?:y|ie)|colou?r|shape|size|texture|pattern|part)s?(?: |$))+"
)
PHRASE = re.compile(r"(?!(?:which|that|etc)\b)[^\W\d][\w'-]*(?: [\w'-]+){0,7}")


class UnusableReply(Exception):
    """The model answered, but not with what was asked for. Another attempt may do better."""


class OutOfTokens(UnusableReply):
    """The reply reached `llm.max_tokens`. Another attempt would cost as much, and end the same way."""


class Reply(BaseModel):
    phrases: list[Annotated[str, StringConstraints(max_length=500)]] = Field(
        validation_alias=AliasChoices("phrases", "properties", "entities")
    )


def parse_phrases(reply: str, count: int, avoid: str = "") -> list[str]:
    """Up to `count` different phrases from JSON or a plain list, less those that mention `avoid`."""
    reply = _without_reasoning(reply)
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


def listed_phrases(ending: str) -> list[str]:
    """The items in the rest of a sentence. If it has no end, the last item is cut off and left out."""
    sentence, *rest = SENTENCE_END.split(ending.lower())
    items = re.split("[,;]", sentence)
    phrases = (FILLER.sub("", item.strip()) for item in (items if rest else items[:-1]))
    return [phrase for phrase in phrases if PHRASE.fullmatch(phrase) and not VAGUE.fullmatch(phrase)]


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
    return REASONING_START.split(REASONING_END.split(reply)[-1])[0]


def _json_value(text: str) -> object:
    try:
        return json.JSONDecoder(strict=False).raw_decode(TEXT_OR_TRAILING_COMMA.sub(r"\1", text))[0]
    except (ValueError, RecursionError):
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
