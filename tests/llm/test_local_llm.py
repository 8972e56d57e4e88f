"""The local provider, with a real model."""

import io

import pytest
import torch
from PIL import Image
from transformers import AutoTokenizer, Lfm2Config, Lfm2ForCausalLM

from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError
from traitshot.llm import local
from traitshot.llm.asking import ask_all
from traitshot.llm.chat_model import ChatModel, Draw
from traitshot.llm.question import Question
from traitshot.llm.replies import parse_caption
from traitshot.llm.vision import photo_message
from traitshot.traits.sources.describe import describe
from traitshot.traits.sources.local_lists import SEEN, THINGS_SEEN, voted_phrases

MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "local/HuggingFaceTB/SmolVLM-256M-Instruct"


def test_a_small_model_describes_classes_and_a_stopped_run_resumes(classes, monkeypatch, capfd):
    llm, batches, sentences = LLMSettings(model=MODEL, properties=5, entities=5, max_tokens=20), [], ChatModel.sentences

    def stopped_once(model, draws, *rest):
        batches.append({draw.turns[-1] for draw in draws})
        if len(batches) == 2:
            raise KeyboardInterrupt
        return sentences(model, draws, *rest)

    monkeypatch.setattr(local.ChatModel, "sentences", stopped_once)
    with pytest.raises(KeyboardInterrupt):
        describe(classes("zebra", "banana"), file=None, llm=llm, domain=None)
    table = describe(classes("zebra", "banana"), file=None, llm=llm, domain=None)
    assert len(batches[0]) == 2 and batches[0] not in batches[1:]
    assert len(table.groupby(["label", "kind"])) == 4
    assert set(table["source"]) == {f"llm:{MODEL}"}
    assert {"legs", "tail", "ears", "head", "stripes", "mane"} & set(" ".join(table["text"]).split())
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("reply", "phrases"),
    [
        (
            "a flat, soft sole; a long strap; and a Buckle (small). It also",
            ["a flat, soft sole", "a long strap", "a buckle"],
        ),
        ("ears, the front legs, a long ma", ["ears", "front legs"]),
        ("features like; a stripe on the; a lid with; a white lid.", ["a white lid"]),
        ("pollution; a strong smell of decay; environmental damage; a crushed can.", ["a crushed can"]),
        ("a shiny red domed shell; a red domed shell; shape; colours; black spots.", ["black spots"]),
        ("a clear plastic bag; a piece of plastic; plastic with a label.", ["a clear bag"]),
        ("a cap; a bottle.\fa straw; bottles.", ["a bottle", "a cap", "a straw"]),
    ],
)
def test_fragments_unseeable_things_echoes_and_the_name_are_dropped(reply, phrases):
    shown = [*THINGS_SEEN, SEEN.format(name="plastic", domain="waste")]
    assert voted_phrases(reply, 5, "plastic", shown) == phrases


def test_a_batch_gives_what_each_draw_gives_alone_even_with_layers_other_than_attention(tmp_path, monkeypatch):
    monkeypatch.setattr("traitshot.llm.chat_model.has_bf16", lambda: False)
    tokenizer = AutoTokenizer.from_pretrained(MODEL.removeprefix("local/"))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    sizes["initializer_range"] = 0.5  # so that the logits depend on the prompt
    config = Lfm2Config(vocab_size=len(tokenizer), num_hidden_layers=2, layer_types=["conv", "full_attention"], **sizes)
    torch.manual_seed(0)
    Lfm2ForCausalLM(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model = ChatModel(str(tmp_path), torch.device("cpu"))
    draws = [
        Draw([request], "It has", 1, seed) for request in ("Describe it.", "Describe a big cat.") for seed in (0, 1)
    ]
    together = model.sentences(draws, [], 4, lambda share: None)
    assert len(set(together)) > 1
    assert together == [model.sentences([draw], [], 4, lambda share: None)[0] for draw in draws]
    with pytest.raises(TraitshotError, match="reads only text"):
        model.sentences(draws, [Image.new("RGB", (8, 8))], 4, lambda share: None)


def test_a_vision_model_sees_the_photo():
    Image.new("RGB", (64, 64), "red").save(file := io.BytesIO(), "PNG")
    question = Question("a colour", photo_message("What colour is this image?", [file.getvalue()]), parse_caption)
    (caption,) = ask_all([question], LLMSettings(model=VISION_MODEL), "cpu")
    assert "red" in caption.lower()


def test_the_device_setting_reaches_a_local_model():
    with pytest.raises(TraitshotError, match="cuda:99"):
        ask_all([Question("a greeting", "Hello", parse_caption)], LLMSettings(model=MODEL), "cuda:99")


def test_a_folder_without_a_model_is_one_line(classes, tmp_path):
    with pytest.raises(TraitshotError, match=r"class 'zebra'.*after local/") as error:
        describe(classes("zebra"), file=None, llm=LLMSettings(model=f"local/{tmp_path}"), domain=None)
    assert "\n" not in str(error.value)
