import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from tests.ecer import toys
from tests.ecer.toys import TOY, Climb, toy_classes, toy_training
from tests.imports import PACKAGE, ROOT, direct_imports, imported_files
from traitshot.config.reading import make_settings
from traitshot.core.errors import TraitshotError
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.data import augmentation
from traitshot.methods.ecer.network.backbones import build_backbone
from traitshot.methods.ecer.presets import PRESETS, recipe_of
from traitshot.methods.ecer.training.pretraining import Captions, PretrainingPhase
from traitshot.training.loop import run_phase
from traitshot.training.process_group import ProcessGroup
from traitshot.training.seeds import seeded

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def train_in_a_process(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "pipeline"), "GLOO_SOCKET_IFNAME": LOOPBACK}
    command = [sys.executable, toys.__file__, str(folder), *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_the_epoch_that_validates_best_is_kept():
    phase = Climb([50, 70, 60])
    assert [row["accuracy"] for row in run_phase(phase, toys.ALONE, 1)] == [50, 70, 60]
    assert phase.seen[0] < phase.weight.item() == phase.seen[1] < phase.seen[2]


def test_a_finished_run_is_not_resumed():
    run_phase(Climb([50]), toys.ALONE, 1)
    assert run_phase(Climb([20]), toys.ALONE, 1)[0]["accuracy"] == 20


def test_divergence_is_a_one_line_error():
    with pytest.raises(TraitshotError, match="Climbing diverged in epoch 1"):
        run_phase(Climb([50], slope=torch.nan), toys.ALONE, 1)


def test_a_killed_run_resumes_and_ends_with_the_same_weights(tmp_path, capsys):
    whole, *histories = toy_training(toys.WITH_BACKBONE)
    assert train_in_a_process(tmp_path, "1", "2").returncode == -signal.SIGKILL
    resumed, *resumed_histories = toy_training(toys.WITH_BACKBONE)
    assert capsys.readouterr().err.count("Pre-training resumes after epoch 2 of 3") == 1
    assert resumed_histories == histories  # the last epoch too, which need not be the one that is kept
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_two_processes_train_one_model(tmp_path):
    result = train_in_a_process(tmp_path, "2")
    assert result.returncode == 0, result.stderr
    first, second = (load_file(tmp_path / f"{rank}.safetensors") for rank in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
    # Their slopes are 1 and 3, and the two steps' learning rates are 1 and 1 / 2.
    assert float((tmp_path / "climbed").read_text()) == pytest.approx((1 + 3) / 2 * (1 + 1 / 2))
    with seeded(1):
        start = build_backbone(TOY.network).state_dict()
    assert not torch.equal(first["backbone.blocks.0.body.0.0.weight"], start["blocks.0.body.0.0.weight"])


def test_processes_share_out_each_batch_of_images():
    base, words = toy_classes(1, 4)
    parts = build_backbone(TOY.network), base, Captions(words[:, 0], base.labels), base, TOY.pretrain
    phases = [PretrainingPhase(*parts, ProcessGroup(toys.RUNTIME, rank, 2)) for rank in range(2)]
    batches = [rows for phase in phases for rows in phase.batches(0, torch.Generator().manual_seed(0))]
    assert [len(rows) for rows in batches] == [8] * 4
    assert sorted(torch.cat(batches).tolist()) == list(range(32))


@pytest.mark.parametrize(("backbone", "size", "millions"), [("resnet12", 84, 12.4), ("visformer", 64, 9.9)])
def test_the_paper_preset_takes_steps_in_both_phases(backbone, size, millions, monkeypatch):
    short = {"pretrain": {"epochs": 1}, "finetune": {"epochs": 1, "steps": 1}}
    settings = make_settings({"ecer": short | {"preset": "paper", "network": {"backbone": backbone, "size": size}}})
    recipe = recipe_of(settings.ecer)
    monkeypatch.setattr("traitshot.training.checkpoint.Checkpoint.save_if_due", lambda checkpoint: None)  # 800 MB
    network, *histories = toy_training(recipe, ProcessGroup(Runtime.choose("cpu")), classes=2, images=2, val_classes=2)
    assert all(history[0]["loss"] > 0 for history in histories)
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    assert all(next(part.parameters()).grad.any() for part in (network.backbone, network.pvsa))
    assert sum(map(torch.numel, network.backbone.parameters())) / 1e6 == pytest.approx(millions, abs=0.1)


def test_a_setting_overrides_only_its_own_part_of_the_preset():
    recipe = recipe_of(make_settings({"ecer.preset": "cpu", "ecer.pretrain.local_weight": 0}).ecer)
    assert recipe == replace(PRESETS["cpu"], pretrain=replace(PRESETS["cpu"].pretrain, local_weight=0))


def test_visformer_refuses_a_size_that_it_cannot_divide():
    with pytest.raises(TraitshotError, match="multiple of 32"):
        recipe_of(make_settings({"ecer.preset": "paper", "ecer.network.backbone": "visformer"}).ecer)


def test_augmentation_shifts_and_mirrors_each_image_on_its_own(monkeypatch):
    monkeypatch.setattr(augmentation, "JITTER", 0)
    pixels = torch.zeros(500, 16, 16, 3, dtype=torch.uint8)
    pixels[:, 8, 4] = 255
    with seeded(0):
        spots = augmentation.augment(pixels)[..., 0].nonzero()
    assert spots[:, 0].tolist() == list(range(500))
    assert set(spots[:, 1].tolist()) == {6, 7, 8, 9, 10}
    assert set(spots[:, 2].tolist()) == {2, 3, 4, 5, 6, 9, 10, 11, 12, 13}


@pytest.mark.parametrize("module", ["pretraining", "finetuning"])
def test_training_imports_neither_dvc_nor_open_clip(module):
    names = {
        name for file in imported_files(PACKAGE / f"methods/ecer/training/{module}.py") for name in direct_imports(file)
    }
    assert not {name.partition(".")[0] for name in names} & {"dvc", "open_clip"}
