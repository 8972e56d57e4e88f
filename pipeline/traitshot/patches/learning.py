"""Three ways to learn a detector: from marks, from labels alone, and from good photos alone."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.products import dots
from traitshot.core.tensors import State, from_tensor, snapshot, to_tensor
from traitshot.data.marks import CORNERS
from traitshot.data.support import FOLDS, Support
from traitshot.encoders.extraction import Reader
from traitshot.encoders.record import record_of
from traitshot.patches.detector import Detector, DetectorRecord, soft_maximum
from traitshot.patches.samples import Sample, cells_at, sample_of, whitening
from traitshot.patches.scale import sizes_of
from traitshot.patches.tiles import Tiler, smoothed

SAMPLED_PATCHES = 16_000
REMEMBERED_PATCHES = 32_000
MOST_BAGS = 100  # photos
COMPONENTS = 256
RARE_PATCHES = 16
STEPS = 25
BACKGROUND_WEIGHT = 20
UNMARKED = 0.5
"""The assumed chance that a detail has no mark, on a photo that has others."""

USUAL_CENTRE = -1.0
FALSE_ALARMS = 0.1  # the share of held-out good photos that count as unusual
NO_MARKS = np.zeros((0, 5))


class Photos(NamedTuple):
    """The support set's files."""

    paths: Sequence[str]
    read: Reader
    support: Support


class Learned(NamedTuple):
    """`scores` has each photo's, from a detector that had not seen it unless the photo is in no fold."""

    detector: Detector
    scores: Tensor


def write_learned(learned: Learned | None, path: Path) -> None:
    state: State = {}
    if learned:
        record = to_tensor(learned.detector.record.model_dump(mode="json"))
        state = learned.detector.state | {"record": record, "scores": learned.scores}
    safetensors.torch.save_file(snapshot(state), path)


def read_learned(path: Path) -> Learned | None:
    if not (state := safetensors.torch.load_file(path)):
        return None
    record, scores = DetectorRecord(**from_tensor(state.pop("record"))), state.pop("scores")
    return Learned(Detector(record, state), scores)


def learn_from_marks(tiler: Tiler, photos: Photos, marks: pd.DataFrame) -> Learned:
    """Logistic regression on whitened patches. `marks` has each one's class `number`, and its photo's `side`."""
    classes, members = sorted(set(marks["number"])), photos.support.members
    marks = marks.assign(map=marks["number"].map(classes.index))
    boxes = {str(path): own[["map", *CORNERS]].to_numpy(float) for path, own in marks.groupby("path")}
    samples = _samples(tiler, photos, SAMPLED_PATCHES, boxes)
    features, targets, weights = (torch.cat(column) for column in zip(*samples, strict=True))
    origin = torch.arange(len(samples)).repeat_interleave(torch.tensor([len(own.targets) for own in samples]))
    mean, white = whitening(features, shrinkage=1)
    whitened, clean = dots(features.float() - mean, white.T.contiguous()), ~members[:, classes].any(1)
    # A photo that has some detail and no mark says nothing of any one patch.
    doubts = torch.tensor([UNMARKED if path in boxes else 1.0 for path in photos.paths]) * ~clean
    unmarked = doubts[origin] * (targets == 0)
    allowed = torch.where(F.one_hot(targets, 1 + len(classes)) > 0, 1, unmarked[:, None]).log().T

    def fit(rows: Tensor) -> State:
        used = weights * torch.isin(origin, rows)
        used = used / targets.bincount(used).clamp_min(1e-9)[targets] * torch.where(targets > 0, 1, BACKGROUND_WEIGHT)

        def loss(logits: Tensor) -> Tensor:
            return (logits.logsumexp(0) - (logits + allowed).logsumexp(0)) @ (used / used.sum())

        start = torch.zeros(1 + len(classes), white.shape[1] + 1)
        start[0, -1] = math.log(BACKGROUND_WEIGHT)
        line = _minimised(loss, whitened, start, penalty=3e-2)[1]
        return _unwhitened(line[1:] - line[0], mean, white)

    def note(maps: Tensor, path: str, width: int, height: int) -> list[float]:
        """How strong the photo's best patch is, and then the best at each of its marks."""
        anything, own = maps.logsumexp(-1), boxes.get(path, NO_MARKS)[:, 1:]
        return [float(anything.max()), *(float(anything[cells_at(b, maps.shape, width, height)].max()) for b in own)]

    record = _record("marks", tiler, classes, marks=len(marks), marked=len(boxes))
    record.against_rest = photos.support.multi_label
    (detector, scores), notes = _cross_validated(tiler, photos, record, fit, note, marks)
    at_marks = [value for own in notes.values() for value in own[1:]]
    best_of_clean = [own[0] for row, own in notes.items() if clean[row]] or [USUAL_CENTRE]
    centre = (np.quantile(at_marks, 0.25) + np.median(best_of_clean)) / 2 if at_marks else USUAL_CENTRE
    zooms = marks["side"].map(lambda side: tiler.scale.zoom_for(side, side))
    sizes = (sizes_of(marks) * zooms * tiler.across / tiler.size).replace(0, np.nan).groupby(marks["map"]).median()
    detector.state["centres"] = torch.full([len(classes)], float(centre))
    detector.state["sizes"] = torch.tensor(sizes.fillna(0).tolist())
    return Learned(detector, scores)


def learn_from_labels(tiler: Tiler, photos: Photos) -> Learned:
    """Multiple-instance learning: a photo's log-odds are the soft maximum of a linear map of its patches."""
    support = photos.support
    used = support.ranks().argsort(stable=True)[:MOST_BAGS]
    few = Photos([photos.paths[row] for row in used], photos.read, support.subset(used))
    sampled = torch.cat([own.features for own in _samples(tiler, few, SAMPLED_PATCHES)])
    mean, white = whitening(sampled, shrinkage=1, dim=COMPONENTS)

    def bag(_: int, path: str, read: Reader) -> Tensor:
        with tiler.tiled(read(path)) as photo:
            batches = photo.features(torch.arange(photo.tiles), keep=True)
            return torch.cat([smoothed((own - mean) @ white) for own in batches]).flatten(0, 2)[photo.grid.flatten()]

    bags = list(tiler.each(bag, few.paths, few.read))
    rarest = [own[own.norm(dim=1).topk(RARE_PATCHES).indices] for own in bags]

    def fit(rows: Tensor) -> State:
        """The loss has many minima. One search starts at nothing, and one at what the rarest patches alone teach."""
        places = torch.isin(used, rows).nonzero()[:, 0]
        part, nothing = few.support.subset(places), torch.zeros(support.classes, white.shape[1] + 1)

        def search(among: list[Tensor], start: Tensor) -> tuple[float, Tensor]:
            sizes, patches = [len(among[place]) for place in places], torch.cat([among[place] for place in places])
            return _minimised(partial(_bag_loss, part, sizes), patches, start, penalty=5e-3)

        found = [search(bags, start) for start in (nothing, search(rarest, nothing)[1])]
        return _unwhitened(min(found, key=itemgetter(0))[1], mean, white)

    record = _record("labels", tiler, list(range(support.classes)))
    (detector, scores), notes = _cross_validated(
        tiler, photos, record, fit, lambda maps, *_: maps.amax((0, 1)).tolist()
    )
    peaks, members = torch.tensor([*notes.values()]).view(-1, support.classes), support.members[[*notes]]
    present, absent = (peaks.where(own, torch.nan).nanmedian(0).values.nan_to_num() for own in (members, ~members))
    # A class that is the absence of the others, such as "good", has no patch that stands out.
    record.located = (present - absent >= (present - absent).max().clamp_min(0) / 2).nonzero()[:, 0].tolist()
    detector.state |= {"centres": (present + 2 * absent) / 3, "sizes": torch.zeros(support.classes)}
    return Learned(detector, scores)


def learn_from_good(tiler: Tiler, photos: Photos) -> Learned:
    """A patch is as unusual as it is far from the nearest remembered one. Its one map belongs to class 1."""
    samples = [own.features for own in _samples(tiler, photos, REMEMBERED_PATCHES, smooth=False)]
    fine = 2 * samples[0].shape[1] // 3  # the deepest block adds only noise here
    mean, white = whitening(torch.cat(samples)[:, :fine], shrinkage=10, dim=COMPONENTS)
    state = _unwhitened(torch.eye(white.shape[1], white.shape[1] + 1), mean, white)
    state["weight"] = F.pad(state["weight"], (0, 0, 0, samples[0].shape[1] - fine))
    remembered = [(own.float() @ state["weight"] + state["bias"]).half() for own in samples]
    groups = photos.support.group_of if photos.support.group_counts[0] >= FOLDS else torch.arange(len(samples))

    def held_out(row: int, path: str, read: Reader) -> Tensor:
        others = torch.cat([own for own, group in zip(remembered, groups, strict=True) if group != groups[row]])
        plain = Detector(record, state | {"memory": others, "usual": torch.tensor(0), "spread": torch.tensor(1)})
        with tiler.tiled(read(path)) as photo:
            return plain.scores(plain.scan(photo).flatten(0, 1))

    record = _record("good", tiler, [1])
    scores = torch.cat(list(tiler.each(held_out, photos.paths[:MOST_BAGS], photos.read)))
    median, usual = scores.quantile(torch.tensor([0.5, 1 - FALSE_ALARMS]))
    spread = ((usual - median) / 2).maximum(median / 30).clamp_min(1e-3)
    state |= {"memory": torch.cat(remembered), "usual": usual, "spread": spread}
    detector = Detector(record, state | {"centres": torch.zeros(1), "sizes": torch.zeros(1)})
    return Learned(detector, ((scores - usual) / spread)[:, None])


def _record(learned_from: str, tiler: Tiler, classes: list[int], **counts: int) -> DetectorRecord:
    parts = {"encoder": record_of(tiler.encoder), "scale": tiler.scale, "located": range(len(classes))}
    return DetectorRecord.model_validate({"learned_from": learned_from, "classes": classes} | parts | counts)


def _samples(
    tiler: Tiler, photos: Photos, total: int, boxes: dict[str, np.ndarray] | None = None, smooth: bool = True
) -> list[Sample]:
    def sample(row: int, path: str, read: Reader) -> Sample:
        with tiler.tiled(read(path)) as photo:
            return sample_of(photo, (boxes or {}).get(path, NO_MARKS), 1 + total // len(photos.paths), row, smooth)

    return list(tiler.each(sample, photos.paths, photos.read))


def _cross_validated(
    tiler: Tiler,
    photos: Photos,
    record: DetectorRecord,
    fit: Callable[[Tensor], State],
    note: Callable[[Tensor, str, int, int], list[float]],
    marks: pd.DataFrame | None = None,
) -> tuple[Learned, dict[int, list[float]]]:
    """The detector is the mean of the folds', so its scores have their scale. `note` is taken of held-out photos.

    A fold that has all the marks of some class is not held out.
    """
    everything, by_row, folds = torch.arange(len(photos.paths)), dict[int, Detector](), []
    for rows in photos.support.fold_rows(FOLDS):
        left = None if marks is None else marks[~marks["path"].isin([photos.paths[row] for row in rows])]
        if left is None or left["map"].nunique() == len(record.classes):
            folds.append(Detector(record, fit(everything[~torch.isin(everything, rows)])))
            by_row |= dict.fromkeys(rows.tolist(), folds[-1])
    states = [fold.state for fold in folds] if len(folds) > 1 else [fit(everything)]
    detector = Detector(record, {name: torch.stack([own[name] for own in states]).mean(0) for name in states[0]})

    def judge(row: int, path: str, read: Reader) -> tuple[Tensor, list[float]]:
        with tiler.tiled(read(path)) as photo:
            maps = by_row.get(row, detector).scan(photo)
        return detector.scores(maps.flatten(0, 1)), note(maps, path, photo.width, photo.height)

    scores, notes = zip(*tiler.each(judge, photos.paths, photos.read), strict=True)
    return Learned(detector, torch.stack(scores)), {row: notes[row] for row in sorted(by_row)}


def _bag_loss(photos: Support, sizes: list[int], logits: Tensor) -> Tensor:
    pooled = torch.stack([soft_maximum(own, 1) for own in logits.split(sizes, 1)])
    if photos.multi_label:
        return F.binary_cross_entropy_with_logits(pooled, photos.members.float())
    return (F.cross_entropy(pooled, photos.labels, reduction="none") * photos.balance).mean()


@torch.enable_grad()
def _minimised(
    loss: Callable[[Tensor], Tensor], patches: Tensor, start: Tensor, penalty: float
) -> tuple[float, Tensor]:
    """The least penalised `loss` of (outputs, patches) logits, and its linear map, whose last column is the bias."""
    line, columns = start.clone().requires_grad_(), patches.T.contiguous()
    search = torch.optim.LBFGS([line], max_iter=STEPS, history_size=10, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        search.zero_grad()
        (total := loss(line[:, :-1] @ columns + line[:, -1:]) + penalty * line[:, :-1].square().sum() / 2).backward()
        return total.detach()

    search.step(step)
    return float(step()), line.detach()


def _unwhitened(line: Tensor, mean: Tensor, white: Tensor) -> State:
    weight = white @ line[:, :-1].T
    return {"weight": weight, "bias": line[:, -1] - mean @ weight}
