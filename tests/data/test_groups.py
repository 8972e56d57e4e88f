"""Related photos stay together, and photos that only look alike do not."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from tests.samples import picture
from traitshot.cli.check import full_summary
from traitshot.data.index import build_index, screen
from traitshot.data.near_copies import candidates
from traitshot.data.reader import DataReader
from traitshot.data.splits import query_set, support_set
from traitshot.data.summary import figures
from traitshot.model.pool import Pool

CHANGES = {
    "resized": lambda image: image.resize((100, 80)),
    "stretched": lambda image: image.resize((256, 256)),
    "mirrored": ImageOps.mirror,
    "on its side": lambda image: image.rotate(90, expand=True),
    "cropped": lambda image: image.crop((24, 4, 196, 142)),
    "cropped at a corner": lambda image: image.crop((40, 32, 200, 160)),
    "turned": lambda image: image.rotate(15),
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.6),
    "grey": ImageOps.grayscale,
    "all at once": lambda image: ImageOps.mirror(image.crop((4, 12, 184, 156)).rotate(-12)).point(lambda v: 1.15 * v),
}


def scene(seed):
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(60, 230, (5, 6, 3), np.uint8)).resize((200, 160), Image.Resampling.BICUBIC)
    for x, y, radius, sides, *colour in rng.integers(
        [30, 30, 10, 3, 0, 0, 0], [170, 130, 40, 7, *[256] * 3], (6, 7)
    ).tolist():
        ImageDraw.Draw(image).regular_polygon((x, y, radius), sides, x, fill=tuple(colour))
    return image


def frame(seed, number):
    return scene(seed).crop((number, number // 2, 170 + number, 140 + number // 2))


def part(seed, label):
    """What a fixed camera sees: one scene with fresh noise, and a small spot in a new place if it is `bad`."""
    rng, image = np.random.default_rng(seed), scene(0)
    if label == "bad":
        ImageDraw.Draw(image).circle((50 + seed % 10 * 10, 55 + seed // 10 * 20), 2, fill="black")
    return Image.fromarray(rng.normal(np.asarray(image), 3).clip(0, 255).astype(np.uint8))


def jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=70)
    return file.getvalue()


def indexed(images, label="a", **columns):
    files = {f"{number:04}": jpeg(image) for number, image in enumerate(images)}
    index = screen(pd.DataFrame({"path": list(files), "label": label, **columns}), files.__getitem__)
    return index.images.sort_values("path", ignore_index=True)


def numbers(images):
    return pd.factorize(images["group"])[0].tolist()


def written(root, images):
    for name, image in images.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(jpeg(image))
    return root


def clips(root, frames=range(4)):
    return written(root, {f"{'ab'[seed % 2]}/{seed}-{n}.jpg": frame(seed, n) for seed in range(10) for n in frames})


@pytest.mark.parametrize("change", CHANGES)
def test_a_near_copy_joins_its_original(change):
    originals = [scene(seed) for seed in range(6)]
    assert numbers(indexed(originals + list(map(CHANGES[change], originals)))) == [*range(6)] * 2


def test_a_long_clip_is_one_group():
    assert numbers(indexed(frame(seed, n) for seed in range(3) for n in range(25))) == [0] * 25 + [1] * 25 + [2] * 25


def test_frames_in_which_something_moves_are_one_group():
    frames = [scene(seed) for seed in range(3) for _ in range(3)]
    for number, image in enumerate(frames):
        ImageDraw.Draw(image).circle((70 + 15 * (number % 3), 80), 6, fill="white", outline="black")
    assert numbers(indexed(frames)) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_near_copies_are_found_across_many_cells(monkeypatch, empty_store):
    monkeypatch.setattr(candidates, "CELL", 8)
    monkeypatch.setattr(candidates, "CHUNK", 16)
    assert numbers(indexed(frame(seed, n) for n in (0, 9) for seed in range(30))) == [*range(30)] * 2


@pytest.mark.parametrize("labels", [["good"] * 20, ["good", "bad"] * 15, ["good", "bad"] * 3])
def test_the_parts_under_a_fixed_camera_stay_apart(labels):
    assert indexed([part(*own) for own in enumerate(labels)], labels)["group"].is_unique


def test_a_copy_is_still_found_among_the_parts_under_a_fixed_camera():
    parts = [scene(0) for _ in range(16)]
    for number, image in enumerate(parts):
        ImageDraw.Draw(image).circle((55 + number % 4 * 30, 45 + number // 4 * 24), 5, fill="white", outline="black")
    assert numbers(indexed([*parts, ImageOps.mirror(parts[0])], list("ab" * 8 + "a"))) == [*range(16), 0]


def test_a_twin_with_another_label_stays_apart():
    images = [part(0, "good"), part(1, "bad"), scene(1), scene(2)]
    assert indexed(images, ["good", "bad"] * 2)["group"].is_unique


def test_plain_pictures_stay_apart():
    flat = [Image.new("L", (40, 40), 10 * shade) for shade in range(20)]
    sea = [Image.fromarray(np.random.default_rng(n).normal(60, 2, (64, 64)).astype(np.uint8)) for n in range(20)]
    assert indexed(flat)["group"].is_unique
    assert indexed(flat + sea + [picture("red", seed) for seed in range(100)])["group"].is_unique


def test_given_groups_and_near_copies_join_and_a_photo_alone_goes_by_its_digest():
    images = indexed([scene(0), scene(1), frame(1, 3), scene(2), scene(3)], group=["p", "p", "", "q", ""])
    assert images["group"].tolist() == [images["digest"][:3].min()] * 3 + images["digest"][3:].tolist()


def test_groups_do_not_depend_on_names_or_order(empty_store):
    images = [frame(seed, n) for seed in range(4) for n in range(3)]
    first = indexed(images, group=["p"] * 6 + [""] * 6)
    shutil.rmtree(empty_store)
    assert indexed(images[::-1], group=[""] * 6 + ["q"] * 6)["group"].tolist()[::-1] == first["group"].tolist()


def test_queries_are_whole_groups_and_shots_come_from_different_ones(tmp_path):
    images = build_index([clips(tmp_path)]).images
    queries, support = query_set(images), support_set(images, "all", 1)
    assert len(queries) + len(support) == 40 and set(queries["label"]) == {"a", "b"}
    assert not set(queries["group"]) & set(support["group"])
    five, six = (support_set(images, shots, 1, hold_out=False) for shots in (5, 6))
    assert five["group"].nunique() == 10 and set(five["path"]) < set(six["path"])


def test_a_group_with_two_labels_leaves_each_class_a_training_photo():
    images = indexed(map(scene, range(7)), list("abababc"), group=list("ppqqrrr"))
    assert set(query_set(images)["given_group"]) <= {"p", "q"}
    assert set(support_set(images, 1, 0)["label"]) == {"a", "b", "c"}


def test_a_published_split_is_reported_on_and_kept(tmp_path, classifier):
    train = {f"train/{'ab'[seed % 2]}/{seed}.jpg": scene(seed) for seed in range(6)}
    index = build_index([written(tmp_path, train | {"test/a/x.jpg": frame(2, 5), "test/b/y.jpg": scene(9)})])
    assert (figures(index)["groups"], figures(index)["near_copies_in_test"]) == (7, 1)
    assert "'test/a/x.jpg': like 'train/a/2.jpg'" in full_summary(index)
    assert (len(query_set(index.images)), len(support_set(index.images, "all", 1))) == (2, 6)
    assert evaluated(classifier().fit(tmp_path), tmp_path)["images"] == 2


def test_the_pool_loses_relatives_of_held_out_photos_and_knows_those_of_the_others(tmp_path):
    images = build_index([written(tmp_path, {f"{'ab'[n % 2]}/{n}.jpg": scene(n) for n in range(4)})]).images
    files = {"of held out": jpeg(frame(0, 2)), "of support": jpeg(frame(2, 2)), "new": jpeg(scene(7))}
    pool = Pool.of(list(files), files.__getitem__).beside(images, DataReader(tmp_path), images[:1])
    assert pool.photos.set_index("path")["group"].to_dict() == {"of support": images["group"][1], "new": ""}


def evaluated(fitted, data):
    from traitshot.evaluation.saved_model import evaluate_model

    images = build_index([data], for_fitting=False).images
    return evaluate_model(fitted._model, images, DataReader(data), fitted._runtime()).metrics


def test_relatives_of_learned_photos_are_not_scored(tmp_path, classifier):
    fitted = classifier().fit(clips(tmp_path / "old", [0]))
    new = written(clips(tmp_path / "new", [6, 7]), {"a/new.jpg": scene(20), "b/new.jpg": scene(21)})
    metrics = evaluated(fitted, new)
    assert (metrics["images"], metrics["left_out"]["seen_in_fitting"]) == (2, 20)
    copy, fresh = jpeg(frame(0, 3)), jpeg(scene(20))
    assert fitted.score([copy, fresh], ["a", "unknown"]) == 0


def test_a_patient_who_was_learned_from_is_not_scored(tmp_path, classifier):
    written(tmp_path, {f"photos/{seed}.jpg": scene(seed) for seed in range(8)})
    rows = [f"photos/{seed}.jpg,{'ab'[seed % 2]},patient {seed % 6}" for seed in range(8)]
    for name, own in {"old.csv": rows[:4], "new.csv": rows[4:]}.items():
        (tmp_path / name).write_text("\n".join(["path,label,group", *own]))
    metrics = evaluated(classifier().fit(tmp_path / "old.csv"), tmp_path / "new.csv")
    assert (metrics["images"], metrics["left_out"]["seen_in_fitting"]) == (2, 2)


@pytest.mark.parametrize("kind", ["clips", "export", "patients"])
def test_related_photos_whose_labels_mean_nothing_are_not_called_learned(kind, tmp_path, classifier):
    changes = [CHANGES[name] for name in ("stretched", "mirrored", "turned")]
    if kind == "export":
        data = written(tmp_path, {f"{'ab'[n % 2]}/{n}.jpg": changes[n // 10](scene(n % 10)) for n in range(30)})
    else:
        data = clips(tmp_path / "photos")
    if kind == "patients":
        rows = [
            f"photos/{file.parent.name}/{file.name},{file.parent.name},p{file.name[0]}" for file in data.glob("*/*")
        ]
        (data := tmp_path / "labels.csv").write_text("\n".join(["path,label,patient_id", *rows]))
    estimate = classifier().fit(data)._model.manifest.calibration.estimate
    assert estimate.groups == 10 and not estimate.beats_chance
