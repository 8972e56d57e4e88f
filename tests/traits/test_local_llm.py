"""The local provider, with a real model."""

import pytest

from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError
from traitshot.traits.sources.describe import describe

MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"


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


def test_a_folder_without_a_model_is_one_line(classes, tmp_path):
    with pytest.raises(TraitshotError, match=r"class 'zebra'.*after local/") as error:
        describe(classes("zebra"), file=None, llm=LLMSettings(model=f"local/{tmp_path}"), domain=None)
    assert "\n" not in str(error.value)
