"""Models that release 0.1.0 writes, from this repository's history, give the answers that they gave there."""

import sys

import numpy as np
import pytest

from tests.imports import ROOT
from tests.samples import picture
from tests.shell import run
from traitshot import FewShotClassifier

METHODS = ["fusion", "bct", "zero_shot", "prototype", "tip_adapter", "gda"]  # every kind of head but ECER's
FIT = """
import sys, numpy, traitshot
photos, backbone, *methods = sys.argv[1:]
for method in methods:
    model = traitshot.FewShotClassifier(method, backbone=backbone, extra_encoders=[], settings={"bct.mpg.epochs": 1})
    model.fit(photos).model_.manifest.calibration.factor = 0.1  # saturated probabilities would agree too easily
    model.save(method)
    numpy.save(method, model.predict_proba("new"))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory, photos, tiny):
    """A folder with each method's model and its probabilities for oblong photos, whose edges 0.1.0 never saw."""
    root = tmp_path_factory.mktemp("release")
    (root / "new").mkdir()
    for colour in ("red", "green"):
        photo = picture("blue", 5, (150, 50))
        photo.paste(picture(colour, 5, (50, 50)), (50, 0))
        photo.save(root / f"new/{colour}.png")
    run(ROOT, "git", "archive", "--output", root / "release.tar", "9e702b6", "pipeline", "prompts")
    run(root, "tar", "-xf", "release.tar")
    run(root, "env", "PYTHONPATH=pipeline", "TRAITSHOT_CACHE=store", sys.executable, "-c", FIT, photos, tiny, *METHODS)
    return root


def test_every_head_gives_the_same_probabilities_and_explains_itself(release):
    for method in METHODS:
        assert '"format_version": 1' in (release / method / "model.json").read_text()
        model = FewShotClassifier.load(release / method)
        np.testing.assert_allclose(model.predict_proba(release / "new"), np.load(release / f"{method}.npy"), atol=0.01)
        assert model.explain(release / "new/red.png").answer == model.predict(release / "new/red.png")[0]
