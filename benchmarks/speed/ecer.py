"""ECER's training steps and its evaluation, against the same networks in plain fp32 PyTorch, on random images."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.speed.timing import timed
from traitshot.config.settings import FusionSettings
from traitshot.data.episodes import draw_episodes
from traitshot.data.support import Support
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.evaluation.episodes import evaluate_episodes
from traitshot.methods.ecer.evaluation.scoring import cosine_scores
from traitshot.methods.ecer.network.backbones import ResNet12, build_backbone
from traitshot.methods.ecer.network.encoding import BATCH, block_features
from traitshot.methods.ecer.network.model import ECER
from traitshot.methods.ecer.presets import PRESETS, Recipe
from traitshot.methods.ecer.training.finetuning import FinetuningPhase, finetuning_phase
from traitshot.methods.ecer.training.pretraining import Captions, PretrainingPhase
from traitshot.training.loop import Phase, Stepper
from traitshot.training.process_group import ProcessGroup

BRANCHES, TEXT_DIM = 11, 512
PAPER_BATCH = 16
BASE_CLASSES, TEST_CLASSES, CLASS_IMAGES = 64, 20, 600  # as in CIFAR-FS
EPISODES, SAMPLED_EPISODES = 600, 20


def ecer() -> Iterator[tuple[str, float, float]]:
    """Rows of the work, the baseline's seconds and traitshot's, both on the processor."""
    group, cpu, paper = ProcessGroup(Runtime.choose("cpu")), PRESETS["cpu"], PRESETS["paper"]
    paper = replace(paper, pretrain=replace(paper.pretrain, batch_size=PAPER_BATCH))
    yield "ECER pre-training step, cpu preset", *_pretraining(cpu, group, repeats=9)
    yield f"ECER pre-training step, paper preset at a batch of {PAPER_BATCH}", *_pretraining(paper, group, repeats=3)

    images, semantics = _random_classes(BASE_CLASSES, 16, cpu.network.size)
    weights = build_backbone(cpu.network).state_dict()
    phase = finetuning_phase(weights, [images, images], [semantics, semantics], "none", cpu, group, 0)
    baseline, ours = _steps(phase, group, repeats=41)
    yield "ECER fine-tuning step, cpu preset, PVSA alone", baseline, ours
    every_step, share = _fixed_backbone(phase, images)
    yield "ECER fine-tuning step, cpu preset, encoding included", baseline + every_step, ours + share
    yield f"ECER on {EPISODES} episodes, encoding included", *_evaluation(phase.network.eval(), group.runtime)


def _pretraining(recipe: Recipe, group: ProcessGroup, repeats: int) -> tuple[float, float]:
    images, semantics = _random_classes(BASE_CLASSES, 2, recipe.network.size)
    captions = Captions(semantics[:, 0], images.labels)
    phase = PretrainingPhase(build_backbone(recipe.network), images, captions, images, recipe.pretrain, group)
    return _steps(phase, group, repeats)


@torch.enable_grad()
def _steps(phase: Phase, group: ProcessGroup, repeats: int) -> tuple[float, float]:
    """A plain step and traitshot's, on one batch."""
    plain, stepper = _plain_copy(phase).train(), Stepper(phase.train(), group)
    own = stepper.optimiser.defaults
    unfused = {name: own[name] for name in ("lr", "momentum", "nesterov", "weight_decay") if name in own}
    optimiser = type(stepper.optimiser)(plain.parameters(), **unfused)
    batch = next(iter(phase.batches(0, torch.Generator())))

    def plain_step() -> None:
        optimiser.zero_grad()
        plain(batch).backward()
        optimiser.step()

    return _in_turns(plain_step, lambda: stepper(batch), repeats)


@torch.no_grad()
def _fixed_backbone(phase: FinetuningPhase, images: Support) -> tuple[float, float]:
    """What the backbone adds to a step of fine-tuning.

    The baseline encodes the step's own images. traitshot is charged a step's share of encoding every base image once.
    """
    network, tasks = phase.network.eval(), next(phase.batches(0, torch.Generator())).tasks
    plain, rows = _plain_copy(network), torch.cat([tasks.support.flatten(), tasks.queries.flatten()])
    baseline, ours = _in_turns(
        lambda: [plain.backbone(pixels) for pixels in images.features["pixels"][rows].split(BATCH)],
        lambda: network.encode(images, phase.group.runtime),
        repeats=3,
    )
    return baseline, ours / len(images.labels) * BASE_CLASSES * CLASS_IMAGES / (phase.epochs * phase.steps)


@torch.no_grad()
def _evaluation(network: ECER, runtime: Runtime) -> tuple[float, float]:
    """The baseline encodes each episode's own images. It is timed on a sample of the episodes, and scaled."""
    plain, architecture = _plain_copy(network), network.blueprint.architecture
    images, semantics = _random_classes(TEST_CLASSES, CLASS_IMAGES, architecture.size)
    episodes = draw_episodes(images.labels, EPISODES, ways=5, shots=1, queries=15, random=torch.Generator())

    def plain_episode(number: int) -> Tensor:
        classes, support, queries = (part[number].flatten() for part in episodes.tasks)
        pixels = images.features["pixels"]
        features = block_features(plain.backbone, pixels[support], architecture.grid)
        semantic = plain.semantic_term(features, semantics[classes])
        prototypes = plain.prototypes(plain.space(features["embedding"]), semantic, 1)
        return cosine_scores(plain.space(plain.backbone(pixels[queries])["embedding"]), prototypes).argmax(1)

    def evaluate() -> None:
        evaluate_episodes(network, network.encode(images, runtime), semantics, episodes, FusionSettings())

    baseline = median(timed(partial(plain_episode, number))[0] for number in range(SAMPLED_EPISODES))
    return baseline * EPISODES, timed(evaluate)[0]


def _in_turns(baseline: Callable[[], object], ours: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The median seconds of each, after one call to warm up."""
    first, second = zip(*[(timed(baseline)[0], timed(ours)[0]) for _ in range(1 + repeats)], strict=True)
    return median(first[1:]), median(second[1:])


def _plain_copy(module: nn.Module) -> Any:
    """The same weights in PyTorch's default memory format, which the backbone's input is given too."""
    plain = copy.deepcopy(module)
    for parameter in plain.parameters():
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    for part in plain.modules():
        if isinstance(part, ResNet12):
            part.blocks[0].register_forward_pre_hook(lambda block, inputs: inputs[0].contiguous())
    return plain


def _random_classes(classes: int, images: int, size: int) -> tuple[Support, Tensor]:
    pixels = torch.randint(256, (classes * images, size, size, 3), dtype=torch.uint8)
    semantics = F.normalize(torch.randn(classes, BRANCHES, TEXT_DIM), dim=-1)
    return Support({"pixels": pixels}, torch.arange(classes).repeat_interleave(images)), semantics
