import json
import os
from pathlib import Path

import pytest

from tests.samples import TINY_CONFIG, write_photos

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a slow fixture go to one worker, and the longest go first."""
    for item in items:
        if shared := {"first_run", "clone", "cluster"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(shared.pop()))
    items.sort(key=lambda item: item.path.parent.name != "pipeline")


@pytest.fixture(scope="session", autouse=True)
def own_store(tmp_path_factory):
    """No test reads or writes the user's store."""
    os.environ["TRAITSHOT_CACHE"] = str(tmp_path_factory.mktemp("session-store"))


@pytest.fixture
def empty_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRAITSHOT_CACHE", str(folder := tmp_path_factory.mktemp("store")))
    return folder


@pytest.fixture(scope="session")
def make_backbone(tmp_path_factory):
    """A small CLIP with random weights, as a `backbone` name. It tells colours apart, and knows no words."""

    def make(seed, **changes):
        import open_clip
        import safetensors.torch
        import torch

        folder = tmp_path_factory.mktemp("backbone")
        torch.manual_seed(seed)
        weights = open_clip.CLIP(**TINY_CONFIG | changes).state_dict()
        safetensors.torch.save_file(weights, folder / "open_clip_model.safetensors")
        (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CONFIG | changes}))
        return f"local-dir:{folder}"

    return make


@pytest.fixture(scope="session")
def tiny(make_backbone):
    return make_backbone(0)


@pytest.fixture(scope="session")
def photos(tmp_path_factory) -> Path:
    """Three classes of eight photos."""
    return write_photos(tmp_path_factory.mktemp("photos"), {"red": 8, "green": 8, "blue": 8})


@pytest.fixture(scope="session")
def new_photos(tmp_path_factory) -> Path:
    return write_photos(tmp_path_factory.mktemp("new"), {"red": 3, "green": 3, "blue": 3}, seed=1)


@pytest.fixture(scope="session")
def classifier(tiny):
    """Makes a classifier on the small backbone."""
    from traitshot import FewShotClassifier

    return lambda *method, **options: FewShotClassifier(*method, **{"backbone": tiny, "extra_encoders": []} | options)


@pytest.fixture(scope="session")
def fitted(classifier, photos):
    return classifier().fit(photos)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `traitshot` in this process, and returns what it printed. An error leaves as `SystemExit`."""
    from traitshot.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["traitshot", *map(str, arguments)])
        try:
            main()
        except SystemExit as ending:
            if ending.code:
                raise
        return capsys.readouterr()

    return run
