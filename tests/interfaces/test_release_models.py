"""Models that the releases wrote, with every kind of head, give the answers that they gave there."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.interfaces.released import METHODS, SAVED, write_inputs
from traitshot import FewShotClassifier

LATER = [*METHODS, "traits", "pooled"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("released"))
        write_inputs()
        yield


@pytest.mark.parametrize(("release", "names"), [("0.1.0", METHODS), ("0.2.0", LATER), ("0.3.0", LATER)])
def test_every_head_gives_the_same_probabilities_and_explains_itself(release, names, inputs, tmp_path):
    with tarfile.open(SAVED / f"{release}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    for folder in (Path(tmp_path, "models", name) for name in names):
        FewShotClassifier.load(folder).save(tmp_path / "again")
        for model in map(FewShotClassifier.load, (folder, tmp_path / "again")):
            model.settings |= {"precision": "fp32"}
            np.testing.assert_allclose(
                model.predict_proba("new"), np.load(f"{folder}.npy"), atol=0.002, err_msg=folder.name
            )
        assert model.explain("new/red.png").answer == model.predict("new/red.png")[0]
