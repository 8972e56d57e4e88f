import io
import json
import sys

import pandas as pd
import pytest

from traitshot.core.errors import TraitshotError
from traitshot.data.tables import print_table, read_table, to_csv, write_table

COLUMNS = {"path": ["file", "image"], "label": ["class"], "split": []}


def read(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name, COLUMNS, optional=["split"]).to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        'path,label\n"é, 1.png",007\n2.png,NA\n',
        "\ufeffPath;LABEL\r\né, 1.png;007\r\n2.png;NA",
        "class\tfile\n007\té, 1.png\nNA\t2.png\n",
        "sep=;\npath;label\né, 1.png;007\n2.png;NA\n",
        'My photos, by label,\n,,\n\npath,label,\n"é, 1.png",007,\n,,\n2.png,NA,\n\n',
        ' path , label \r "é, 1.png", 007 \r2.png,\xa0NA\r',
        ',path,image,label\n0,"é, 1.png",x,007\n,path,image,label\n1,2.png,y,NA\n',
    ],
)
def test_the_ways_of_saving_one_table_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [["é, 1.png", "007", ""], ["2.png", "NA", ""]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,label\né,a\n".encode("cp1252"), "not UTF-8"),
        ("path,label\n".encode("utf-16"), "not UTF-8"),
        ("\n", "is empty"),
        ("path,kind\n1.png,a\n", "no column 'label'; its header seems to be 'path', 'kind'"),
        ("file,image,label\n1,2,a\n", "'file', 'image' could each be 'path'"),
        ("path,label\n1.png,a\n2.png,bolt, hex\n", "line 3: 'hex'"),
        ('path,label\n1.png,"a\n2.png,b\n', "line 2: .* quote"),
    ],
)
def test_a_doubtful_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(TraitshotError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xls", "CSV UTF-8"), ("a.xlsx", "Cannot read"), ("a.parquet", "Cannot read"), ("a.jsonl", "Cannot read")],
)
def test_a_file_of_another_kind_is_refused(tmp_path, name, message):
    with pytest.raises(TraitshotError, match=message):
        read(tmp_path, "PK", name)


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".parquet", ".jsonl"])
def test_text_survives_writing_and_reading(tmp_path, suffix):
    labels = ["=1+1", "'=1", "'tis", "-5", "@a", "007", "NA", 'a "b", c;\td', "two\nlines", "猫"]
    table = pd.DataFrame({"path": "a/b.png", "label": labels, "split": ""})
    write_table(table, tmp_path / f"table{suffix}")
    assert read_table(tmp_path / f"table{suffix}", COLUMNS).equals(table)


def test_formulas_are_escaped_and_numbers_are_not():
    table = pd.DataFrame({"label": ["=A1", "+1", None], "score": [-0.5, 1.0, None]})
    assert to_csv(table) == "label,score\n'=A1,-0.5\n'+1,1.0\n,\n"


def test_a_windows_console_gets_utf8_without_doubled_line_ends_or_control_characters(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", console)
    print_table(pd.DataFrame({"label": ["猫", "\x1b=A1\x9b"], "score": [1, 2]}))
    assert console.buffer.getvalue() == "label,score\n猫,1\n' =A1 ,2\n".encode()


def test_missing_values_are_null_in_json_lines(tmp_path):
    write_table(pd.DataFrame({"label": ["=a", None], "score": [0.5, None]}), tmp_path / "out.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert rows == [{"label": "=a", "score": 0.5}, {"label": None, "score": None}]


@pytest.mark.parametrize(("name", "message"), [("out.xlsx", "unknown format"), ("file/out.csv", "Cannot write")])
def test_a_place_that_cannot_be_written_is_a_clear_error(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(TraitshotError, match=message):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / name)
