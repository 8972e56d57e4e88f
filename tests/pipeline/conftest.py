import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.fake_llm import FakeLLM
from tests.samples import write_photos
from tests.shell import dvc, run, set_params
from traitshot.cli.workspace import create_workspace

FOLDERS = {"red": "<script>alert(1)", "green": "=1+1", "blue": "sky_blue"}


class Run(NamedTuple):
    folder: Path
    data: Path
    llm: FakeLLM
    output: str


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, tiny):
    """A committed workspace after a 16-shot `dvc repro`, with an LLM and the small backbone."""
    root = tmp_path_factory.mktemp("pipeline")
    write_photos(root / "data/train", dict.fromkeys(FOLDERS, 16), 10, FOLDERS)
    write_photos(root / "data/test", dict.fromkeys(FOLDERS, 3), 11, FOLDERS)
    write_photos(root / "data/test", {"red": 1}, 12, {"red": FOLDERS["green"]})  # a sure mistake
    (root / "data/train/sky_blue/cut.jpg").write_text("no")
    create_workspace(folder := root / "workspace", root / "data")
    with FakeLLM() as llm, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "not-a-real-key")
        llm_params = {"model": llm.model, "api_base": llm.api_base}
        set_params(folder, backbone=tiny, extra_encoders=[], shots=16, llm=llm_params)
        output = dvc(folder, "repro")
        run(folder, "git", "commit", "-am", "Baseline")
        yield Run(folder, root / "data", llm, output)


@pytest.fixture
def workspace(first_run, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(first_run.folder, tmp_path / "workspace")
