import pytest

from traitshot.core.errors import TraitshotError
from traitshot.data import catalog
from traitshot.data.catalog import CATALOG, CLASS_LISTS, domain_for, recognise, templates_for
from traitshot.data.classes import class_table

SIZES = {
    "aircraft": 100,
    "caltech101": 100,
    "cars": 196,
    "cifar100": 100,
    "dtd": 47,
    "eurosat": 10,
    "fashion-mnist": 10,
    "flowers102": 102,
    "food101": 101,
    "imagenet": 1000,
    "pets": 37,
    "sun397": 397,
    "ucf101": 101,
}


def names_in(dataset):
    return [line.split("\t")[0] for line in (CLASS_LISTS / f"{dataset}.txt").read_text("utf-8").splitlines()]


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("sea_horse", "sea horse"),
        ("British_Shorthair", "British Shorthair"),
        ("ApplyEyeMakeup", "Apply Eye Makeup"),
        ("USBCable", "USB Cable"),
        ("cre\u0300me__brûlée", "crème brûlée"),
        ("БелыйГриб", "Белый Гриб"),
        *[(same, same) for same in ("iPhone", "A300B4", "LEDs", "2012 McLaren Coupe", "t-shirt", "007", "猫", "_")],
    ],
)
def test_labels_become_readable(label, name):
    assert [label, name, ""] in class_table([label, "other"]).to_numpy().tolist()


@pytest.mark.parametrize("dataset", CATALOG)
def test_each_set_is_complete_and_recognised_as_itself(dataset):
    assert len(names_in(dataset)) == SIZES[dataset]
    assert recognise(names_in(dataset)) == dataset
    assert domain_for(dataset)
    assert len(templates_for(dataset)) == {"imagenet": 7, "eurosat": 3, "cifar100": 6}.get(dataset, 1)


@pytest.mark.parametrize(
    "labels",
    [
        ["bass", "accordion", "saxophone"],
        names_in("caltech101")[:80],
        ["forest", "river", "highway", "residential"],
        ["coat", "dress", "shirt", "bag", "sandal"],
        ["pug", "beagle", "my neighbour"],
        ["cardboard", "glass", "metal", "paper", "plastic", "trash"],
        [*names_in("eurosat"), *"abcdefghijkl"],
    ],
)
def test_a_users_classes_are_not_taken_for_a_public_set(labels):
    assert recognise(labels) == ""


def test_raw_folder_names_get_the_published_names():
    table = class_table(["SeaLake", "AnnualCrop", "Forest", "Highway", "River", "River"], dataset="eurosat")
    assert table["name"].tolist() == ["Annual Crop Land", "Forest", "Highway or Road", "River", "Sea or Lake"]
    raw = class_table([*names_in("caltech101")[:95], "Faces", "BACKGROUND_Google"]).set_index("label")
    assert raw.loc["Faces"].tolist() == ["face", "caltech101"]


def test_wordnet_ids_are_named_and_may_share_a_name():
    assert class_table(["n03773504", "n04008634"])["name"].tolist() == ["missile", "missile"]


def test_a_class_table_names_codes_and_reports_those_it_lacks(tmp_path, capsys):
    file = tmp_path / "names.csv"
    file.write_text("Folder;Class name\n007;hex bolt\né;hex bolt\nunused;x\n", encoding="utf-8")
    table = class_table(["e\u0301", "007", "wing_nut"], file)
    assert table["label"].tolist() == ["007", "e\u0301", "wing_nut"]
    assert table["name"].tolist() == ["hex bolt", "hex bolt", "wing nut"]
    assert "'wing_nut'" in capsys.readouterr().err


def test_a_set_is_recognised_through_the_class_table(tmp_path):
    (tmp_path / "names.csv").write_text(
        "label,name\n" + "".join(f"{n},{name}\n" for n, name in enumerate(names_in("eurosat")))
    )
    assert set(class_table("0123456789", tmp_path / "names.csv")["dataset"]) == {"eurosat"}


def test_a_guessed_set_is_announced_and_the_setting_overrides_it(capsys):
    assert set(class_table(names_in("dtd"))["dataset"]) == {"dtd"}
    assert "classes of dtd" in capsys.readouterr().err
    assert set(class_table(names_in("dtd"), dataset="none")["dataset"]) == {""}
    with pytest.raises(TraitshotError, match="no known data set 'mnist'"):
        class_table("ab", dataset="mnist")


@pytest.mark.parametrize(
    ("rows", "message"),
    [("007,a\n007,b\n", "more than one name to '007'"), ("7,a\n", "none of"), ("", "none of")],
)
def test_a_class_table_that_does_not_fit_says_why(tmp_path, rows, message):
    (tmp_path / "names.csv").write_text(f"label,name\n{rows}")
    with pytest.raises(TraitshotError, match=message):
        class_table(["007", "008"], tmp_path / "names.csv")


def test_templates_and_domains_are_the_published_ones():
    assert templates_for("")[:1] == templates_for("caltech101") == ["a photo of a {}."]
    assert templates_for("eurosat")[0] == "a centered satellite photo of {}."
    assert (domain_for(""), domain_for("eurosat")) == ("real-world", "satellite")


@pytest.mark.parametrize("text", ["", "a photo", "{} and {}", "a {name}"])
def test_an_edited_template_needs_one_place_for_the_name(tmp_path, monkeypatch, text):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/default.txt").write_text(text)
    monkeypatch.setattr(catalog, "prompt_file", tmp_path.joinpath)
    with pytest.raises(TraitshotError, match="one template a line"):
        templates_for("")
