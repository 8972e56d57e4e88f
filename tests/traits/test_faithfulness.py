"""Drawn images, whose traits are known by construction, as the real default backbone sees them."""

import itertools
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from traitshot.config.reading import make_settings
from traitshot.core.features import gathered, plain_view
from traitshot.data.support import Support
from traitshot.encoders.extraction import Extractor
from traitshot.model.fitting import fit_head, task_of
from traitshot.model.wording import judge_words
from traitshot.traits.classes import classes_of
from traitshot.traits.preparing import prepare_traits
from traitshot.traits.sources.ablation import descriptions_for

COLOURS, SHAPES, SHOTS = ("red", "blue"), ("circle", "triangle"), 4
KINDS = dict(zip("ABCD", itertools.product(COLOURS, SHAPES), strict=True))


def draw(colour, shape, seed, path):
    """One seed gives one place, size and background, whatever is drawn."""
    x, y, radius, grey = np.random.default_rng(seed).integers((90, 90, 50, 200), (134, 134, 85, 255)).tolist()
    image = Image.new("RGB", (224, 224), (grey,) * 3)
    ImageDraw.Draw(image).regular_polygon((x, y, radius), 3 if shape == "triangle" else 90, fill=colour)
    image.save(path)
    return str(path)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """A task in which each class has its two traits and the two that it lacks, and a new photo of each class."""
    folder = tmp_path_factory.mktemp("drawn")
    phrases = [*(f"a {colour} shape" for colour in COLOURS), *(f"a {shape}" for shape in SHAPES)]
    (folder / "traits.json").write_text(json.dumps(dict.fromkeys(KINDS, phrases)))
    settings = make_settings({"descriptions": folder / "traits.json", "extra_encoders": [], "traits": {"per_class": 2}})
    labels = [label for label in KINDS for _ in range(SHOTS)]
    seeds = [*range(len(labels)), *[99] * len(KINDS)]
    paths = [
        draw(*KINDS[label], seed, folder / f"{label}{seed}.png")
        for label, seed in zip([*labels, *KINDS], seeds, strict=True)
    ]
    features = gathered(Extractor.of(settings).features(paths, lambda path: (folder / path).read_bytes()), len(paths))
    classes = classes_of(labels, settings)
    support = Support.of({name: own[: len(labels)] for name, own in features.items()}, labels, KINDS)
    task = task_of(support, prepare_traits(classes, descriptions_for(classes, settings), settings), settings)
    new = {
        label: {name: own[[len(labels) + at]] for name, own in plain_view(features).items()}
        for at, label in enumerate(KINDS)
    }
    return task, new


@pytest.mark.parametrize("method", ["fusion", "traits"])
def test_a_classs_best_traits_are_those_that_were_drawn(drawn, method):
    shown, _ = judge_words(fit_head(method, drawn[0]), drawn[0])
    for label, (colour, shape) in KINDS.items():
        assert {trait.text for trait in shown[label][:2]} == {f"a {colour} shape", f"a {shape}"}


@pytest.mark.parametrize(
    ("other", "changed", "kept"), [("C", "a red shape", "a circle"), ("B", "a circle", "a red shape")]
)
def test_redrawing_one_trait_moves_its_own_share_and_the_answer(drawn, other, changed, kept):
    task, new = drawn
    head = fit_head("traits", task)
    before, after = head.trait_shares(new["A"]), head.trait_shares(new[other])
    assert before[changed][0] - after[changed][0] > 2 * abs(before[kept][0] - after[kept][0])
    assert [list(KINDS)[head.scores(new[label]).argmax()] for label in ("A", other)] == ["A", other]
