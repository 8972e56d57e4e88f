"""The one writer of files, and the store and the sorting that use it."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from traitshot import TraitshotError
from traitshot.core.files import replacing, write_file
from traitshot.core.store import Store, key_of
from traitshot.labelling.sorting import sort_photos

KILLED_WRITER = """
import os, pathlib, sys
from traitshot.core.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("ha")
    os._exit(1)
"""


def kill_a_writer_of(path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, path])
    assert len(list(path.parent.glob(".*"))) == 1


def test_a_killed_writer_leaves_the_old_file_and_the_next_one_tidies_up(tmp_path):
    write_file(table := tmp_path / "labels.csv", "old")
    table.chmod(0o600)
    kill_a_writer_of(table)
    assert table.read_text() == "old"
    write_file(table, "new")
    assert (list(tmp_path.iterdir()), table.read_text(), table.stat().st_mode & 0o777) == ([table], "new", 0o600)


def test_a_half_written_folder_is_tidied_up_too(tmp_path):
    script = KILLED_WRITER.replace('scratch.write_text("ha")', 'scratch.mkdir(); (scratch / "1.jpg").touch()')
    subprocess.run([sys.executable, "-c", script, folder := tmp_path / "photos"])
    assert len(list(tmp_path.glob(".*/1.jpg"))) == 1
    with replacing(folder, in_bulk=True) as scratch:
        scratch.mkdir()
    assert list(tmp_path.iterdir()) == [folder]


def test_tidying_spares_writers_that_may_be_alive_and_the_users_hidden_files(tmp_path):
    fresh, stale, own = (tmp_path / name for name in [*(f".traitshot-00000000-{n}-{'a' * 16}" for n in (1, 2)), ".own"])
    for file in (fresh, stale, own):
        file.touch()
    for file in (stale, own):
        os.utime(file, (0, 0))
    with replacing(tmp_path / "slow.txt") as scratch:
        scratch.write_text("slow")
        write_file(tmp_path / "quick.txt", "quick")
    assert {file.name for file in tmp_path.iterdir()} == {fresh.name, own.name, "slow.txt", "quick.txt"}


def test_pruning_deletes_what_a_killed_run_left_in_the_store(empty_store):
    (store := Store("features")).put(key_of(1), b"value")
    kill_a_writer_of(entry := next(store.entries()))
    store.prune(30)
    assert list(entry.parent.iterdir()) == [entry]


def test_an_entry_that_windows_holds_open_ends_no_run(empty_store, monkeypatch):
    def refuse(*arguments):
        raise PermissionError(13, "Access is denied")

    (store := Store("features")).put(key_of(1), b"value")
    monkeypatch.setattr(Path, "replace", refuse)
    store.put(key_of(1), b"value")
    with pytest.raises(TraitshotError, match="Access is denied"):
        store.put(key_of(2), b"value")
    monkeypatch.setattr(Path, "unlink", refuse)
    store.delete(key_of(1))
    assert store.get(key_of(1)) == b"value"


def test_the_stores_size_is_what_du_says(empty_store, cli):
    for number in range(300):
        Store("texts").put(key_of(number), b"small")
    blocks = subprocess.check_output(["du", "-kc", *Store("texts").entries()], text=True).split()[-2]
    assert cli("store").out.splitlines()[1].split()[:3] == [f"{int(blocks) * 1024 / 1e6:.1f}", "MB", "300"]


@pytest.mark.parametrize("stem", ["a" * 251, "é" * 125 + "a"])
def test_photos_with_the_longest_name_are_all_sorted(stem, tmp_path):
    photos = [tmp_path / f"day{number}/{stem}.png" for number in range(3)]
    for number, photo in enumerate(photos):
        write_file(photo, str(number))
    sort_photos(list(map(str, photos)), pd.DataFrame({"label": ["red"] * 3, "error": ""}), ["red"], tmp_path / "sorted")
    assert sorted(file.read_text() for file in tmp_path.glob("sorted/red/*.png")) == ["0", "1", "2"]
