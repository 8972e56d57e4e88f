"""Ray Data on a local instance with two workers."""

import os
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from tests.encoders.extractors import extractor_of
from tests.samples import picture, write_photos
from tests.shell import run
from traitshot import FewShotClassifier, TraitshotError
from traitshot.core.features import gathered
from traitshot.data.reader import DataReader
from traitshot.encoders import spreading
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.runtime import Runtime


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    """The workers get a store of their own, so that nothing they return comes from this process's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spreading, "BATCHES_A_RAY_TASK", 1)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        variables = {"TRAITSHOT_CACHE": str(tmp_path_factory.mktemp("workers"))}
        import ray  # reads those variables

        ray.init("local", num_cpus=2, include_dashboard=False, runtime_env={"env_vars": variables})
        yield
    ray.shutdown()


def test_a_killed_worker_loses_nothing_and_the_features_equal_one_processs(tiny, tmp_path):
    data = write_photos(tmp_path / "data", {"red": 10, "green": 10}, seed=7)
    paths, read = [str(path.relative_to(data)) for path in sorted(data.glob("*/*"))], DataReader(data)

    def read_or_die(path):
        (tmp_path / f"worker-{os.getpid()}").touch()
        if path == paths[9] and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return read(path)

    def extract(executor, read):
        extractor = extractor_of(Encoder(tiny, Runtime.choose("cpu", executor=executor)))
        return gathered(extractor.features(paths, read, views=2), len(paths))

    expected = extract("local", read)
    torch.testing.assert_close(extract("ray", read_or_die), expected, atol=0, rtol=0)
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("worker-*"))) >= 2


def test_predictions_equal_one_processs(fitted, new_photos, tmp_path, monkeypatch):
    fitted.save(tmp_path / "model")
    monkeypatch.chdir(new_photos)
    images = [Path(), "missing.png", picture("red", 77)]
    on_ray = FewShotClassifier.load(tmp_path / "model", executor="ray").predict_table(images, top=2)
    pd.testing.assert_frame_equal(on_ray, fitted.predict_table(images, top=2))
    assert on_ray["label"].isna().sum() == 1


def test_the_command_starts_a_ray_of_its_own(fitted, new_photos, tmp_path, cli):
    fitted.save(tmp_path)
    run(tmp_path, "traitshot", "predict", tmp_path, new_photos, "--executor", "ray", "-o", "on_ray.csv")
    assert (tmp_path / "on_ray.csv").read_text() == cli("predict", tmp_path, new_photos).out


def test_without_the_extra_the_message_names_it(classifier, photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray.data", None)
    with pytest.raises(TraitshotError, match="`ray` extra"):
        classifier(executor="ray").fit(photos)
