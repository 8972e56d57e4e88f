"""The tutorial's commands as written, on the small backbone, with the reader's part played by the demo's labels."""

import shlex
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from tests.imports import ROOT
from tests.shell import blocks

TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
KINDS = ["ankle_boot", "bag", "sandal", "sneaker"]
TRUTH = {photo.name: kind for kind in KINDS for photo in (ROOT / "examples/fashion-mnist/train" / kind).iterdir()}


def label(paths, file):
    pd.DataFrame({"path": paths, "label": [TRUTH[Path(path).name] for path in paths]}).to_csv(file, index=False)


def wait_for(file):
    for _ in range(1200):
        time.sleep(0 if file.exists() else 0.1)


def test_the_tutorial_leads_from_a_pile_to_an_export(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    by_hand = {
        "suggest": lambda: label(pd.read_csv("labels.csv")["path"], "labels.csv"),
        "describe": lambda: Path("traits.csv").write_text("label,text\nsandal,an open toe\n"),
        "review": lambda: label(sorted(Path("pile").absolute().iterdir())[:30], "review-labels.csv"),
    }
    printed, small = {}, ["--backbone", tiny, "-S", "extra_encoders=[]"]
    Path("project").mkdir()
    Path("project/traitshot.yaml").write_text("{}")
    label([f"../pile/{name}" for name in sorted(TRUTH)[:30]], "project/labels.csv")  # as if on the page
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: wait_for(Path("project/model/model.json")))
    monkeypatch.setattr("webbrowser.open", lambda _: True)
    for line in "".join(blocks(TUTORIAL, "sh")).splitlines():
        if not line.startswith("traitshot"):
            subprocess.run(line.replace("python ", f"{shlex.quote(sys.executable)} "), shell=True, check=True)
            continue
        command, *arguments = shlex.split(line, comments=True)[1:]
        arguments += (
            small if command in ("teach", "suggest", "fit", "describe") else ["--port=0"] * (command == "serve")
        )
        printed[command] = cli(command, *arguments).out
        by_hand.get(command, lambda: None)()
    assert "4 classes" in printed["fit"]
    assert "unlabelled" in printed["fit"]
    assert "an open toe" in printed["inspect"]
    assert printed["predict"].splitlines()[1].split(",")[1] in KINDS
    assert sorted(row.split(",")[1] for row in printed["locate"].splitlines()[1:]) == ["dent"] * 3 + ["scratch"] * 3
    assert Path("model.onnx").stat().st_size > 0
