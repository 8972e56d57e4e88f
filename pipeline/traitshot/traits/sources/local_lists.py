"""Lists of traits from a small local model, which cannot follow a long prompt or keep to JSON.

It is shown two worked examples, and answers several times in the same form. What is a fragment and what can be seen
are judged by the words of the built-in traits.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from math import ceil
from typing import NamedTuple

from traitshot.llm.client import Content
from traitshot.llm.question import BETWEEN_DRAWS, Question, Sampling
from traitshot.llm.replies import UnusableReply, mentions
from traitshot.traits.sources.builtin import builtin_phrases

LONGEST_PHRASE = 10  # words
WORD = re.compile(r"[^\W\d_]+")
PLAIN_PHRASE = re.compile(r"[^\W_][\w ,'/-]*")
TASK = "Name the colors, shapes, textures, patterns, sizes and parts that can be seen."


class Form(NamedTuple):
    """`request` has the fields `name`, `domain` and maybe `other`. A draw of `length` tokens has `items` phrases."""

    request: str
    items: int
    length: int
    examples: tuple[str, ...] = ()
    opening: str = ""


def _worked(request: str, ladybird: str, pottery: str) -> tuple[str, ...]:
    first, second = (request.format(name=name, domain="real-world") for name in ("ladybird", "pottery"))
    return f"{TASK} {first}", ladybird, second, pottery


SEEN, PARTS = (
    'What do you see in {domain} images of "{name}"?',
    'Which parts can be seen in {domain} images of "{name}"?',
)
THINGS_SEEN = _worked(
    SEEN,
    "a shiny red domed shell; seven black dots; a tiny glossy head; six jointed feet; two clubbed antennae; "
    "a seam between the wing cases.",
    "a round clay vase; a glazed blue bowl; a matte earthen surface; a jug with a pinched spout; painted zigzag bands; "
    "a stack of saucers.",
)
PARTS_SEEN = _worked(
    PARTS,
    "domed shell; polka dots; wing cases; clubbed antennae; jointed feet; cheek patches; flat underside; mandibles.",
    "flared rim; looped handle; pinched spout; glaze; foot ring; painted zigzags; clay wall; lid knob.",
)
FORMS = {
    "properties": Form(SEEN, 5, 56, THINGS_SEEN),
    "entities": Form(PARTS, 8, 36, PARTS_SEEN),
    "differences": Form(SEEN.replace("?", ', but not of "{other}"?'), 5, 48, THINGS_SEEN),
    "photos": Form('These photos show "{name}". What do you see in them?', 1, 20, opening="I see a"),
}


def local_question(
    subject: str, form: Form, content: Content, count: int, avoid: str, request: str
) -> Question[list[str]]:
    """`content` is the `request`, with any photos."""
    sampling = Sampling(form.examples, form.opening, max(2, min(ceil(count / form.items), 16)), form.length)
    parse = partial(voted_phrases, count=count, avoid=avoid, shown=(*form.examples, request))
    return Question(subject, content, parse, sampling=sampling)


def voted_phrases(reply: str, count: int, avoid: str, shown: Iterable[str]) -> list[str]:
    """The `count` phrases that most draws name, less fragments, unseeable things and echoes of what was `shown`."""
    sources = [_content(part) for turn in shown for part in turn.split(";")]
    votes: Counter[frozenset[str]] = Counter()
    spelt: dict[frozenset[str], str] = {}
    for draw in reply.split(BETWEEN_DRAWS):
        phrases = [_without_name(item, avoid) for item in _items(draw)]
        own = {_content(phrase): phrase for phrase in phrases if _is_whole(phrase) and not mentions(phrase, avoid)}
        own = {words: phrase for words, phrase in own.items() if _is_visible(words) and not _is_echo(words, sources)}
        votes.update(list(own))
        spelt = own | spelt
    if not votes:
        raise UnusableReply("the reply names nothing that can be seen")
    return [spelt[words] for words, _ in votes.most_common(count)]


def _items(draw: str) -> list[str]:
    """Of the first sentence, without brackets or leading function words. If it has no end, its last is cut off."""
    sentence, *rest = re.split(r"[.:!?\n]", re.sub(r"\s*\(.*?\)", "", draw.lower().lstrip()))
    items = [item.split() for item in sentence.split(";" if ";" in sentence else ",")]
    for words in items:
        while words and words[0] in _vocabulary().function_words - {"a", "an"}:
            del words[0]
    return [" ".join(words) for words in (items if rest else items[:-1])]


def _without_name(phrase: str, name: str) -> str:
    """For the class "plastic", "a clear plastic bag" is "a clear bag"."""
    found = re.search(rf"(?<![\w-]){re.escape(name.lower())} ([\w-]+)", phrase) if name else None
    if not found or found[1] in _vocabulary().function_words:
        return phrase
    return phrase[: found.start()] + phrase[found.start(1) :]


def _is_whole(phrase: str) -> bool:
    words = phrase.split()
    return (
        bool(PLAIN_PHRASE.fullmatch(phrase)) and len(words) <= LONGEST_PHRASE and words[-1] not in _vocabulary().inner
    )


def _is_visible(words: frozenset[str]) -> bool:
    """Whether at least half of the words are used to say how something looks."""
    return 2 * len(words & _vocabulary().visual) >= max(len(words), 1)


def _is_echo(words: frozenset[str], sources: list[frozenset[str]]) -> bool:
    """Whether the words come from the task or the request, or are those of an example's phrase."""
    asked = _content(TASK) | sources[-1]
    return words <= asked or any(words == source or len(words & source - asked) > 2 for source in sources)


def _content(text: str) -> frozenset[str]:
    return frozenset(_stem(word) for word in WORD.findall(text.lower()) if word not in _vocabulary().function_words)


def _stem(word: str) -> str:
    """Alike for singular and plural, and for "colour" and "color"."""
    return re.sub(r"(?<=...)(?:ie|e|y)?s?$", "", word).replace("our", "or")


class Vocabulary(NamedTuple):
    """`inner` words, such as "of" and "like", never begin or end a trait. `visual` has the stems of all the others."""

    function_words: frozenset[str]
    inner: frozenset[str]
    visual: frozenset[str]


@cache
def _vocabulary() -> Vocabulary:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    phrases = [re.sub("^(?:an?|the) ", "", phrase.lower()).split() for phrase in builtin_phrases()]
    counts, outer = Counter(word for own in phrases for word in own), {own[end] for own in phrases for end in (0, -1)}
    function_words = ENGLISH_STOP_WORDS - outer  # that list also has "top", "back" and "thin"
    inner = function_words | {word for word, count in counts.items() if count > 2} - outer
    return Vocabulary(function_words, inner, frozenset(map(_stem, WORD.findall(" ".join(counts.keys() - inner)))))
