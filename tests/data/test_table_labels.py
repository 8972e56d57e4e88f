"""What the cells of a table's labels say."""

import pandas as pd
import pytest

from tests.data.photo_lists import FLAT, write
from traitshot.core.errors import TraitshotError
from traitshot.data.index import index_data


@pytest.mark.parametrize("cell", ["?", "-", "\N{EM DASH}", "n/a", "#DIV/0!", "nan"])
def test_a_placeholder_is_no_label(tree, cell):
    file = write(tree(*FLAT), "labels.csv", "path,label", "img/1.png,a", "img/2.png,b", f"img/3.png,{cell}")
    assert index_data(file).unlabelled["path"].tolist() == ["img/3.png"]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [("+ - nan", "+ -"), ("++ - ?", "++ -"), ("1+ - 2+", "1+ - 2+"), ("! ? %", "! ? %"), ("🐱 🐶 ?", "🐱 🐶")],
)
def test_signs_are_classes_only_among_their_like(tree, listing, cells, classes):
    file = write(tree(*FLAT), "labels.csv", "path,label", *map(",".join, zip(FLAT, cells.split(), strict=True)))
    assert [listing(file)[path][0] for path in sorted(listing(file))] == classes.split()


def labelled(tree, cells):
    paths = [f"{number}.png" for number in range(len(cells))]
    pd.DataFrame({"path": paths, "label": cells}).to_csv(tree(*paths) / "list.csv", index=False)
    return tree() / "list.csv"


@pytest.mark.parametrize(
    "cells",
    [
        ["red blue", "red", "blue"],
        ["red blue", "blue green", "green red"],
        ["red;blue", "green"],
        ["red | blue", "green"],
        ["red, blue", "red", "blue"],
        ["red+blue", "red", "blue"],
        ["['red', 'blue']", "green"],
        ['[{"taxonomy": [["colour", "red"], ["colour", "blue"]]}]', "green"],
    ],
)
def test_a_cell_with_several_labels_is_never_a_class(tree, indexed, cells):
    file = labelled(tree, cells)
    with pytest.raises(TraitshotError, match=r"line 2: a photo has several labels, 'blue', 'red'. Add --multi-label"):
        index_data(file)
    photo = indexed(file, multi_label=True).images.set_index("path").loc["0.png"]
    assert (photo["label"], photo["labels"]) == ("blue", ("blue", "red"))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{state} {fruit}" for state in ("ripe", "rotten", "green") for fruit in ("apple", "pear", "fig")],
        ["tench, Tinca tinca", "Pepper, bell", "Pepper, hot"],
        ["apple", "pie", "apple pie", "hot dog", "ice cream"],
    ],
)
def test_a_name_of_several_words_is_one_class(tree, listing, cells):
    assert {label for label, _ in listing(labelled(tree, cells)).values()} == set(cells)


@pytest.mark.parametrize(
    "rows",
    [
        ["path,a,b", "1,1,1", "2,1,1", "3,0,0"],
        ["path,label", "1,a", "1,b", "2,b", "2,a", "3,[]"],
    ],
)
def test_several_labels_may_be_columns_or_rows_and_a_photo_may_have_none(tree, indexed, rows):
    file = write(tree(*FLAT), "list.csv", *rows)
    images = indexed(file, multi_label=True).images.sort_values("path")
    assert images[["label", "labels"]].to_numpy().tolist() == [["a", ("a", "b")], ["a", ("a", "b")], ["", ()]]
    with pytest.raises(TraitshotError, match="--multi-label"):
        index_data(file)
