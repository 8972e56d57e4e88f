"""`traitshot distil`, and the student as an ordinary model."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from tests.samples import picture, write_mixtures, write_photos
from traitshot import FewShotClassifier
from traitshot.core.errors import TraitshotError
from traitshot.data.merging import unlabelled_photos
from traitshot.encoders.libraries.names import load_named
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.small import SOURCE, SmallEncoder, pretrained_state
from traitshot.methods.student.fit import fit_student
from traitshot.methods.student.head import StudentHead
from traitshot.model.calibration import OperatingPoint
from traitshot.model.distilling import distil, require_imitable
from traitshot.model.model import Model
from traitshot.model.pool import Pool


@pytest.fixture(scope="module")
def folder(fitted, tmp_path_factory):
    """A teacher in `model`, a `pile`, and their student in `small`."""
    fitted.save((folder := tmp_path_factory.mktemp("student")) / "model")
    pile = Pool(*unlabelled_photos([write_photos(folder / "pile", {"red": 12, "green": 12, "blue": 12}, seed=2)]))
    distil(fitted.model_, pile, Runtime.choose()).save(folder / "small")
    return folder


def test_the_network_is_timms():
    pixels = torch.tensor(np.stack([picture(colour, size=(64, 64)) for colour in ("red", "blue")]))
    found = SmallEncoder(pretrained_state(), Runtime.choose("cpu", "fp32"), 64).encode(pixels)
    pretrained = load_named(SOURCE, None, None)
    last = pretrained.image.module.forward_features(pretrained.colours.normalised(pixels)).flatten(2)
    torch.testing.assert_close(found["embedding"].float(), F.normalize(last.mean(2)), atol=1e-3, rtol=0)
    expected = torch.cat([last.mean(2), last.std(2, correction=0)], 1)
    torch.testing.assert_close(found["statistics"][:, -1920:].float(), expected, atol=0.01, rtol=1e-3)


def test_copies_within_a_group_do_not_pass_for_agreement():
    generator = torch.Generator().manual_seed(0)
    groups = torch.arange(240)[torch.randperm(240, generator=generator)] // 3
    statistics = torch.randn(80, 1, 300, generator=generator)[groups].expand(-1, 2, -1)
    answers = torch.randint(2, (80,), generator=generator)[groups]
    shares = [
        (fit_student(statistics, F.one_hot(answers).float(), own)[1].argmax(1) == answers).float().mean()
        for own in (groups, torch.arange(240))
    ]
    assert shares[0] < 0.7 < 0.95 < shares[1]


def test_a_student_of_true_probabilities_is_calibrated_and_finds_a_rare_class():
    generator = torch.Generator().manual_seed(0)
    shares, centres = torch.tensor([0.6, 0.35, 0.05]), 0.3 * torch.randn(3, 40, generator=generator)
    labels = torch.multinomial(shares, 5000, True, generator=generator)
    points = centres[labels] + torch.randn(5000, 40, generator=generator)
    truth = (shares.log() - torch.cdist(points, centres).square() / 2).softmax(1)
    state, _ = fit_student(points[:1000, None], truth[:1000], torch.arange(1000))
    confidence, answers = StudentHead(state).scores({"statistics": points[1000:]}).softmax(1).max(1)
    assert float(confidence.mean()) == pytest.approx(float((answers == labels[1000:]).float().mean()), abs=0.02)
    assert (answers == 2).sum() > 0.5 * (truth[1000:].argmax(1) == 2).sum()


def test_it_predicts_with_no_library_store_or_download(folder, new_photos, tmp_path, monkeypatch):
    for name in ("TRAITSHOT_CACHE", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    script = "import sys; from traitshot.cli import app; app(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "predict", folder / "small", new_photos, "-o", tmp_path / "out.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"timm", "open_clip", "transformers", "huggingface_hub", "traitshot.methods.student.fit"} & set(imported)
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["label"].tolist() == ["blue"] * 3 + ["green"] * 3 + ["red"] * 3


def test_it_rejects_explains_suggests_and_is_evaluated(folder, photos, new_photos, cli, tmp_path):
    noise = np.random.default_rng(0).integers(0, 2, (24, 24), np.uint8) * 255
    Image.fromarray(noise).resize((96, 96), Image.Resampling.NEAREST).save(tmp_path / "noise.png")
    small, red = folder / "small", new_photos / "red/0.png"
    rows = cli("predict", small, tmp_path / "noise.png", red, "--reject-unknown").out
    assert rows.count("none of these") == 1
    assert "none of these" in next(row for row in rows.splitlines() if "noise" in row)
    explanation = FewShotClassifier.load(small).explain(red)
    assert (explanation.answer, set(explanation.neighbours["label"])) == ("red", {"red"})
    assert len(cli("suggest", new_photos, "--model", small, "-n", 3).out.splitlines()) == 4
    assert "100.0" in cli("evaluate", small, new_photos).out
    with pytest.raises(SystemExit):  # its teacher learned from these
        cli("evaluate", small, photos)


def test_it_refuses_few_new_photos_of_its_own_classes(folder, cli, tmp_path):
    new = write_photos(tmp_path, {"red": 30, "green": 30, "blue": 30}, seed=5)
    rows = cli("predict", folder / "small", new, "--reject-unknown").out
    assert rows.count("none of these") / 90 < 0.15  # 5% is the aim, and a pile of 36 sets the threshold only roughly


def test_its_export_is_small_and_answers_as_it_does(folder, new_photos, cli, tmp_path):
    assert "for 9 of 9 photos" in cli("export", folder / "small", "-o", tmp_path / "s.onnx", "--photos", new_photos).out
    assert (tmp_path / "s.onnx").stat().st_size < 10e6


def test_a_second_run_takes_up_the_stored_work_and_says_what_is_lacking(folder, cli, tmp_path):
    teacher = Model.load(folder / "model")
    teacher.manifest.calibration.operating_points = [OperatingPoint(number=0, miss_at_most=0.05, threshold=0.1)]
    teacher.save(tmp_path / "model")
    printed = cli("distill", tmp_path / "model", folder / "pile", "-o", tmp_path / "small")
    assert "Encoded 0 image views; 144 came from the store" in printed.err
    assert "for 100.0%" in printed.out
    assert "The pile is too small: it has under 30" in printed.out
    assert "does not keep the promise to miss at most 5% of 'blue'" in printed.out
    again, first = (json.loads((own / "small/model.json").read_bytes()) for own in (tmp_path, folder))
    assert again == first
    assert again["calibration"]["operating_points"] == []


def test_a_class_that_the_pile_lacks_is_named(folder, cli, tmp_path):
    printed = cli("distil", folder / "model", folder / "pile/red", folder / "pile/blue", "-o", tmp_path / "small")
    assert "the teacher finds no 'green'" in printed.out


def test_a_pile_of_few_photos_or_few_groups_is_refused(folder, cli, tmp_path):
    with pytest.raises(SystemExit, match="too small: it has 12 different photos"):
        cli("distil", folder / "model", folder / "pile/red", "-o", tmp_path / "small")
    pile = shutil.copytree(folder / "pile", tmp_path / "pile")
    with pytest.raises(SystemExit, match="too small: related photos count as one, and it has only 3"):
        cli("distil", folder / "model", pile, "--pattern", "{group}/*", "-o", tmp_path / "small")
    with pytest.raises(SystemExit, match="would replace its teacher"):
        cli("distil", folder / "model", pile, "-o", folder / "model")
    assert not (tmp_path / "small").exists()


def test_a_teacher_that_cannot_be_imitated_is_refused(classifier, fitted, tmp_path):
    with pytest.raises(TraitshotError, match="multi-label"):
        require_imitable(classifier(multi_label=True).fit(write_mixtures(tmp_path, 2)).model_)
    with pytest.raises(TraitshotError, match="small details"):
        require_imitable(replace(fitted.model_, detector=object()))


def test_a_student_does_not_replace_a_model_of_other_classes(cli, folder, classifier, tmp_path):
    classifier().fit(write_photos(tmp_path / "data", {"red": 2, "yellow": 2})).save(other := tmp_path / "other")
    with pytest.raises(SystemExit, match="has the class 'yellow'"):
        cli("distil", folder / "model", folder / "pile", "-o", other)
    assert Model.load(other).labels == ["red", "yellow"]
