"""The local provider, with a real model."""

import io

import pytest
import torch
from PIL import Image
from transformers import AutoTokenizer, Lfm2Config, Lfm2ForCausalLM

from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError
from traitshot.llm.asking import Question, ask_all
from traitshot.llm.chat_model import ChatModel
from traitshot.llm.replies import parse_caption
from traitshot.llm.vision import photo_message
from traitshot.traits.sources.describe import describe

MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "local/HuggingFaceTB/SmolVLM-256M-Instruct"


def test_a_small_model_describes_classes_repeatably(classes, tmp_path, monkeypatch, capfd):
    llm = LLMSettings(model=MODEL, properties=3, entities=3, max_tokens=80)
    table = describe(classes("zebra", "banana"), file=None, llm=llm, domain=None)
    assert len(table.groupby(["label", "kind"])) == 4
    assert set(table["source"]) == {f"llm:{MODEL}"}
    assert {"legs", "tail", "ears", "head", "stripes"} & set(" ".join(table["text"]).split())
    properties = table[table["kind"] == "property"]
    assert not any(row.label in row.text.lower().split() for row in properties.itertuples())
    assert capfd.readouterr().out == ""

    monkeypatch.setenv("TRAITSHOT_CACHE", str(tmp_path / "another store"))
    alone = describe(classes("banana"), file=None, llm=llm, domain=None)
    assert alone["text"].tolist() == table.loc[table["label"] == "banana", "text"].tolist()


def test_a_model_with_layers_other_than_attention_is_sampled(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(MODEL.removeprefix("local/"))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = Lfm2Config(vocab_size=len(tokenizer), num_hidden_layers=2, layer_types=["conv", "full_attention"], **sizes)
    torch.manual_seed(0)
    Lfm2ForCausalLM(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model = ChatModel(str(tmp_path), torch.device("cpu"))
    assert len(set(model.sentences("Describe a zebra.", [], "It has", draws=3, length=4, temperature=1, seed=0))) == 3
    with pytest.raises(TraitshotError, match="reads only text"):
        model.sentences("What is this?", [Image.new("RGB", (8, 8))], length=4, temperature=1, seed=0)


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
