"""Descriptions from a file, and from what ships with traitshot."""

import json
import unicodedata

import pytest

from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError
from traitshot.data.tables import write_table
from traitshot.traits.sources.describe import describe


def offline(classes, file=None):
    return describe(classes, file=file, llm=LLMSettings(), domain=None)


def texts(table, label):
    return table.loc[table["label"] == label, "text"].tolist()


@pytest.fixture
def file_of(tmp_path):
    def write(content, name="traits.json"):
        path = tmp_path / name
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        path.write_text(text, encoding="utf-8")
        return path

    return write


def test_a_known_data_set_gets_its_model_written_traits(classes, capsys):
    table = offline(classes(("ankle_boot", "Ankle boot"), "bag", dataset="fashion-mnist"))
    assert list(table.columns) == ["label", "kind", "text", "source", "weight", "pinned"]
    assert set(table["source"]) == {"model-written"}
    assert len(table.groupby(["label", "kind"])) == 4
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1 and "model-written" in err


def test_other_classes_share_one_copy_of_the_bank(classes, capsys):
    table = offline(classes("bag", "bolt", "nut"))
    assert set(zip(table["label"], table["kind"], table["source"], strict=True)) == {("", "property", "bank")}
    assert len(table) > 900 and table["text"].is_unique
    assert not table["text"].str.startswith("#").any()
    assert "bank" in capsys.readouterr().err


def test_the_order_of_the_classes_does_not_change_the_table(classes):
    one = offline(classes("bag", "coat", "bolt", dataset="fashion-mnist"))
    assert one.equals(offline(classes("bolt", "coat", "bag", dataset="fashion-mnist")))


def test_both_json_forms_are_read_without_blanks_and_repeats(classes, file_of):
    file = file_of(
        {
            "dog": {"entities": ["snout"], "properties": ["wet nose"]},
            "cat": ["long\n whiskers ", "", "long whiskers", "a tail"],
            "owl": ["round eyes"],
        }
    )
    assert offline(classes("cat", "dog"), file).iloc[:, :4].values.tolist() == [
        ["cat", "property", "long whiskers", "file"],
        ["cat", "property", "a tail", "file"],
        ["dog", "property", "wet nose", "file"],
        ["dog", "entity", "snout", "file"],
    ]


def test_a_class_written_twice_keeps_both_entries(classes, file_of):
    file = file_of('\ufeff{"cat": ["fur"], "cat": "claws"}')
    assert texts(offline(classes("cat"), file), "cat") == ["fur", "claws"]


def test_keys_match_labels_and_names_however_they_are_spelled(classes, file_of):
    decomposed = unicodedata.normalize("NFD", "crème_brûlée")
    file = file_of({"Crème Brûlée": ["caramel"], "SEA_LION": ["flippers"]})
    table = offline(classes(decomposed, ("n1", "sea lion"), ("n2", "sea lion")), file)
    assert [texts(table, label) for label in (decomposed, "n1", "n2")] == [["caramel"], *[["flippers"]] * 2]


def test_an_exact_label_comes_first_and_unused_keys_are_named(classes, file_of, capsys):
    file = file_of({"crane": ["a jib"], "n1": ["a long neck"], "N1": ["a road"]})
    assert texts(offline(classes(("n1", "crane")), file), "n1") == ["a long neck"]
    assert "not used: 'crane', 'N1'" in capsys.readouterr().err


def test_labels_that_differ_in_case_do_not_share_descriptions(classes, file_of):
    table = offline(classes("Q", "q"), file_of({"Q": ["a ring with a tail"]}))
    assert (texts(table, "Q"), texts(table, "q")) == (["a ring with a tail"], [])


def test_a_class_with_only_entities_brings_in_the_bank(classes, file_of):
    table = offline(classes("cat"), file_of({"cat": {"entities": ["paw"]}}))
    assert table["source"].unique().tolist() == ["file", "bank"]


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".tsv"])
def test_an_unedited_table_round_trips(classes, tmp_path, suffix):
    mixed = classes("bag", "bolt", dataset="fashion-mnist")
    table = offline(mixed)
    write_table(table, tmp_path / f"table{suffix}")
    assert offline(mixed, tmp_path / f"table{suffix}").equals(table.assign(source="file"))


def test_a_files_general_rows_replace_the_bank(classes, file_of):
    file = file_of("Class;Description\r\n007;a dinner jacket\r\nNA;a blank\r\n;red dots\r\n", "edited.csv")
    assert offline(classes("007", "NA", "bolt"), file).iloc[:, :4].values.tolist() == [
        ["007", "property", "a dinner jacket", "file"],
        ["NA", "property", "a blank", "file"],
        ["", "property", "red dots", "file"],
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "label;text;weight\ncat;fur;\ncat;claws;0,5\ncat;tail;Pin\ncat;wings;\ncat;wings;ban\n"),
        ("a.csv", "label,text,weight,pinned\ncat,fur,1,FALSE\ncat,claws,.5,\ncat,tail,,yes\ncat,wings,0,\n"),
        (
            "a.json",
            """{"cat": ["fur", {"text": "claws", "weight": 0.5}, {"text": "tail", "pinned": true},
                        {"text": "wings", "weight": "ban"}]}""",
        ),
    ],
)
def test_a_trait_can_be_weighed_pinned_or_banned(classes, file_of, name, content):
    table = offline(classes("cat"), file_of(content, name))
    assert table[["text", "weight", "pinned"]].values.tolist() == [
        ["fur", 1, False],
        ["claws", 0.5, False],
        ["tail", 1, True],
        ["wings", 0, False],
    ]


def test_the_classes_that_a_file_leaves_out_keep_their_built_in_traits(classes, file_of):
    file = file_of("label,text,weight\nbag,a zip,\ncoat,long thick sleeves,ban\n", "a.csv")
    table = offline(classes("bag", "coat", dataset="fashion-mnist"), file)
    assert texts(table, "bag") == ["a zip"]
    assert table.loc[table["label"] == "coat", "weight"].value_counts().to_dict() == {1: 29, 0: 1}


def test_a_trait_remembers_the_photo_that_it_was_written_from(classes, file_of):
    file = file_of("label,text,source\ncat,fur,photo:ab12\ncat,claws,llm:x\n", "a.csv")
    assert offline(classes("cat"), file)["source"].tolist() == ["photo:ab12", "file"]


def test_a_phrase_from_the_bank_becomes_the_users_once_it_is_edited(classes, file_of):
    file = file_of("label,text,source\ncat,black spots,bank\ncat,black spots on the tail,bank\n", "a.csv")
    assert offline(classes("cat"), file)["source"].tolist() == ["bank", "file"]


def test_entities_can_be_asked_for_alone(classes):
    mixed = classes("bag", "bolt", dataset="fashion-mnist")
    table = describe(mixed, file=None, llm=LLMSettings(), domain=None, entities_only=True)
    assert set(zip(table["label"], table["kind"], strict=True)) == {("bag", "entity")}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"cta": ["fur"]}', "no descriptions for 'cat'.*'cta'"),
        ("a.json", '{"cat": [" "]}', "no descriptions for 'cat'"),
        ("a.json", '{"cat": ["fur"', "not valid JSON.*line 1"),
        ("a.json", '["fur"]', "must map each class"),
        ("a.json", '{"cat": [3]}', "class 'cat' must have a list"),
        ("a.json", '{"cat": {"colours": ["grey"]}}', "kind 'colours'"),
        pytest.param("a.json", "[" * 100_000 + "]" * 100_000, "nested more than", id="deep"),
        ("a.json", '{"cat": [{"text": "fur", "wieght": 2}]}', "class 'cat' must have a list"),
        ("a.csv", "label,text,weight\ncat,fur,-1\n", "'fur' has the weight '-1'"),
        ("a.csv", "label,text,weight\ncat,fur,nan\n", "'fur' has the weight 'nan'"),
        ("a.csv", "label,text,pinned\ncat,fur,maybe\n", "'maybe' under pinned"),
        ("a.csv", "label,text,weight\n,fur,pin\n", "pinned to no class"),
        ("a.csv", "label,kind,text\ncat,colour,grey\n", "kind 'colour'"),
        ("a.csv", "label,kind,text\n,entity,paw\n", "'paw' has no class"),
    ],
)
def test_a_bad_file_is_one_line_that_names_the_cause(classes, file_of, name, content, message):
    with pytest.raises(TraitshotError, match=message) as error:
        offline(classes("cat"), file_of(content, name))
    assert name in str(error.value) and "\n" not in str(error.value)


def test_a_missing_file_is_an_error(classes, tmp_path):
    with pytest.raises(TraitshotError, match="is not a file"):
        offline(classes("cat"), tmp_path / "absent.json")


def test_a_file_and_a_model_together_are_an_error(classes, file_of):
    with pytest.raises(TraitshotError, match="Both descriptions and llm"):
        describe(classes("cat"), file=file_of({"cat": ["fur"]}), llm=LLMSettings(model="a/b"), domain=None)
