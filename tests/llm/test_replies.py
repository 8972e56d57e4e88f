import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traitshot.llm.replies import UnusableReply, parse_caption, parse_phrases

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

words = st.text("bdeéorz毛", min_size=1, max_size=8)
phrase_lists = st.lists(st.lists(words, min_size=1, max_size=4).map(" ".join), min_size=1, max_size=8, unique=True)
json_forms = st.sampled_from(
    [
        lambda phrases: json.dumps({"phrases": phrases}),
        lambda phrases: json.dumps({"phrases": phrases}, indent=2, ensure_ascii=False),
        lambda phrases: json.dumps(phrases),
    ]
)
list_forms = st.sampled_from(
    [
        lambda phrases: "\n".join(f"- {phrase}" for phrase in phrases),
        lambda phrases: "\r\n".join(f'* "{phrase}",' for phrase in phrases),
        lambda phrases: "\n\n".join(f"{place}. **{phrase}**" for place, phrase in enumerate(phrases, 1)),
    ]
)
frames = st.sampled_from(
    [
        "{}",
        "```json\n{}\n```",
        "Sure [here]:\n{}\nAnything else?",
        '<think>["a draft"]\n- no</think>\n{}',
        'Perhaps ["a draft"], but no.\n</think>\n\n{}',
        '[THINK]["a draft"][/THINK]{}',
        'analysisMaybe {{"phrases": ["a draft"]}}.\n- no\nassistantfinal{}',
        '<|channel|>analysis<|message|>["a draft"]<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>',
    ]
)


@seeded
@given(phrase_lists, json_forms | list_forms, frames)
def test_every_form_gives_the_same_phrases(phrases, form, frame):
    assert parse_phrases(frame.format(form(phrases)), len(phrases)) == phrases


@seeded
@given(phrase_lists, json_forms)
def test_json_cut_anywhere_is_refused(phrases, form):
    reply = form(phrases)
    for end in range(len(reply)):
        with pytest.raises(UnusableReply):
            parse_phrases(reply[:end], len(phrases))


@seeded
@given(phrase_lists, list_forms)
def test_a_list_that_stops_early_is_refused(phrases, form):
    with pytest.raises(UnusableReply):
        parse_phrases(form(phrases[:-1]), len(phrases))


@seeded
@given(st.text() | st.text('{}[]":,- \n\\phrase1'), st.text(max_size=4))
def test_any_text_gives_phrases_or_is_unusable(reply, name):
    with suppress(UnusableReply):
        assert all(parse_phrases(reply, 1, avoid=name))


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I'm sorry, but I can't help with that.",
        "I cannot describe people. You could:\n- ask about objects\n- ask about places",
        '{"phrases": ["I am unable to see images"]}',
        '{"phrases": ["...", "..."]}',
        '{"phrases": []}',
        '{"phrases": [1, 2]}',
        '{"error": "overloaded"}',
        '<think>perhaps {"phrases": ["fur", "paws"]}',
    ],
)
def test_refusals_and_other_shapes_are_unusable(reply):
    with pytest.raises(UnusableReply):
        parse_phrases(reply, 2)


@pytest.mark.parametrize(
    ("name", "dropped", "kept"),
    [
        ("cat", "a Cat's whiskers", "a delicate nose"),
        ("butterfly", "wings like other butterflies", "a buttery yellow"),
        ("t-shirt", "a T shirt collar", "a short sleeve"),
        ("Faces", "an oval face", "smooth surfaces"),
        ("猫", "猫的胡须", "长胡须"),
        ("a", "", "a pointed top"),
    ],
)
def test_phrases_with_the_class_name_are_dropped(name, dropped, kept):
    assert parse_phrases(json.dumps([dropped, kept]), 2, avoid=name) == [kept]


def test_trailing_commas_are_accepted_and_texts_are_left_alone():
    assert parse_phrases('{"phrases": ["fur", "marks like ,] \\" ,}",\n],\n}', 2) == ["fur", 'marks like ,] " ,}']


def test_the_last_answer_counts_whatever_marks_the_drafts():
    reply = 'Maybe {"phrases": [oops]} or {"phrases": ["a draft"]}. So: {"phrases": ["fur"]} I left out ["paws"].'
    assert parse_phrases(reply, 2) == ["fur"]


def test_endless_nesting_is_unusable():
    with pytest.raises(UnusableReply):
        parse_phrases('{"a":' * 100_000, 2)


@pytest.mark.parametrize(
    "reply", ["A dog on grass", '"A dog\non grass"', "Is it a cat? I can't tell.</think> A dog on grass"]
)
def test_a_caption_is_one_line_without_reasoning(reply):
    assert parse_caption(reply) == "A dog on grass"


@pytest.mark.parametrize(
    "reply",
    [
        " ",
        "I'm sorry, I can't help with that.",
        "Sorry, that is against the rules.",
        "I don't see an image in your message.",
        "A brown dog that stands on the",
        "A dog with long ears,",
        "<think>It may be a dog.",
        "I'm not going to describe people.",
        "My apologies, but that is not possible.",
        "This request violates our content policy.",
        "The image cannot be processed.",
    ],
)
def test_a_refusal_or_a_broken_sentence_is_no_caption(reply):
    with pytest.raises(UnusableReply):
        parse_caption(reply)


def test_repeats_and_extra_phrases_are_dropped():
    assert parse_phrases('["fur", "Fur", "paws", "claws"]', 2) == ["fur", "paws"]


def test_an_echo_of_the_prompt_is_dropped():
    assert parse_phrases('["Olive scales", "fins"]', 2, prompt='For example, "olive scales".') == ["fins"]


@pytest.mark.parametrize(
    "reply", ['analysisTry ["fur"].', 'analysisTry ["fur"].assistantfinal["pa', '["fur"] No: ["pa']
)
def test_a_draft_never_stands_in_for_an_answer_that_is_missing(reply):
    with pytest.raises(UnusableReply):
        parse_phrases(reply, 1)
