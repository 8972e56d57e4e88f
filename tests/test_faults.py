"""Kills and lost connections, in real processes. The store's own faults are in encoders/test_extraction.py."""

import os
import signal
import socket
import subprocess
import sys
from functools import partial

import pytest
import safetensors.torch
import torch

from tests.imports import ROOT
from traitshot import FewShotClassifier, TraitshotError
from traitshot.methods.bct import contrastive

pytestmark = pytest.mark.usefixtures("empty_store")

COMMAND = "from traitshot.cli import main; main()"

KILL = """
import itertools, os, signal, torch
from traitshot.core.store import Store
from traitshot.training import checkpoint

checkpoint.SECONDS_BETWEEN_SAVES, put, count = 0, Store.put, itertools.count(1)
torch.set_num_threads(1)

def put_or_die(store, key, value):
    if store.folder.name == {kind!r} and next(count) > {after}:
        os.kill(os.getpid(), signal.SIGKILL)
    put(store, key, value)

Store.put = put_or_die
"""

KILL_WHILE_SAVING = """
import os, pathlib, signal
pathlib.Path.write_text = lambda *arguments, **options: os.kill(os.getpid(), signal.SIGKILL)
"""


def traitshot(*arguments, before="", after="", **variables):
    script = f"{before}\ntry:\n    {COMMAND}\nfinally:\n    {after or 'pass'}"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def tensors_of(model):
    return safetensors.torch.load_file(next(model.glob("*.safetensors")))


@pytest.fixture
def fit(photos, tiny):
    epochs = ["-S", "bct.mpg.epochs=4", "-S", "bct.cache.epochs=3"]
    return ["fit", photos, "--backbone", tiny, "--method", "bct", "-S", "views=2", *epochs, "-o"]


@pytest.fixture
def no_hub():
    """The address of a port of our own that refuses every connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "NO_PROXY": "127.0.0.1"}


@pytest.mark.parametrize(
    ("kind", "after", "resumes"),
    [
        ("features", 32, "Encoded 32 image views; 16 came from the store."),  # patches are an entry of their own
        ("checkpoints", 2, "Training the MPG resumes after epoch 2 of 4."),
        ("checkpoints", 5, "Tuning the caches resumes after epoch 1 of 3."),
    ],
)
def test_a_killed_fit_resumes_and_ends_the_same(kind, after, resumes, fit, cli, empty_store, tmp_path, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    cli(*fit, tmp_path / "unbroken")
    for entry in empty_store.glob("features/*/*"):
        entry.unlink()
    killed = traitshot(*fit, tmp_path / "model", before=KILL.format(kind=kind, after=after))
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert resumes in cli(*fit, tmp_path / "model").err
    torch.testing.assert_close(tensors_of(tmp_path / "model"), tensors_of(tmp_path / "unbroken"), atol=0, rtol=0)
    assert not list(empty_store.glob("checkpoints/*/*"))


def test_a_kill_while_saving_leaves_the_old_model_and_the_next_run_tidies_up(fit, fitted, cli, tmp_path):
    fitted.save(tmp_path)
    cli(*fit, tmp_path / "unbroken")
    assert traitshot(*fit, tmp_path, before=KILL_WHILE_SAVING).returncode == -signal.SIGKILL
    assert FewShotClassifier.load(tmp_path).method == "fusion"
    assert "Encoded 0 image views" in cli(*fit, tmp_path).err
    assert (tmp_path / "model.json").read_bytes() == (tmp_path / "unbroken/model.json").read_bytes()
    assert len(list(tmp_path.glob("*.safetensors"))) == 1


def test_a_gpu_too_small_for_training_is_one_line(classifier, photos, monkeypatch):
    def run_out(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(contrastive, "info_nce", run_out)
    with pytest.raises(TraitshotError, match="device=cpu"):
        classifier("bct").fit(photos)


def test_an_unreachable_hub_is_one_line_and_leaves_no_model(photos, no_hub, tmp_path):
    impatient = "import time; time.sleep = lambda seconds: None"  # between the hub client's retries
    result = traitshot(
        "fit", photos, "-o", tmp_path / "model", before=impatient, HF_HOME=str(tmp_path / "hub"), **no_hub
    )
    assert result.stderr.splitlines()[-1].startswith("Error: Cannot load the encoder 'ViT-B-32'. Check its name and")
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "model").exists()


def test_downloaded_weights_work_offline_and_then_need_neither_library(no_hub, tmp_path, monkeypatch):
    model, photo = ROOT / "tests/interfaces/saved/v1", ROOT / "examples/fashion-mnist/test/bag/00018.png"
    with monkeypatch.context() as patch:
        patch.setenv("TRAITSHOT_CACHE", str(tmp_path))
        FewShotClassifier.load(model).predict(photo)  # downloads them
    first = traitshot("predict", model, photo, **no_hub)
    assert ",bag," in first.stdout
    assert "leaked" not in first.stderr
    heavy = "import sys; print({'open_clip', 'transformers', 'torch._dynamo', 'sklearn'} & sys.modules.keys())"
    again = traitshot("predict", model, photo, after=heavy, **no_hub).stdout
    assert ",bag," in again
    assert again.endswith("set()\n")
