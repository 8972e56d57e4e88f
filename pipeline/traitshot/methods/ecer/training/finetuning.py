"""Episodic fine-tuning of PVSA, either with the backbone or from its features computed once."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.tensors import State
from traitshot.data.episodes import Episodes, draw_fitting
from traitshot.data.support import Support
from traitshot.methods.ecer.data.augmentation import augment
from traitshot.methods.ecer.evaluation.prediction import ecer_predictions, prototype_terms
from traitshot.methods.ecer.evaluation.scoring import (
    cosine_scores,
    episode_accuracy,
    thinned,
    validation_episodes,
)
from traitshot.methods.ecer.network.backbones import MAPS, Backbone, build_backbone
from traitshot.methods.ecer.network.encoding import block_features, encoded, resident
from traitshot.methods.ecer.network.model import ECER, Blueprint
from traitshot.methods.ecer.network.pvsa import calibrated
from traitshot.methods.ecer.presets import Finetuning, Recipe
from traitshot.training.checkpoint import History
from traitshot.training.loop import Phase, run_phase, within_memory
from traitshot.training.process_group import ProcessGroup
from traitshot.training.seeds import seeded

ALPHAS = [step / 10 for step in range(9, 0, -1)]  # a tie goes to the images


def episode_loss(queries: Tensor, prototypes: Tensor, answers: Tensor, temperature: float) -> Tensor:
    """The queries' cross-entropy (ECER-FSL Eq. 11), as a mean. The shapes are those of `cosine_scores`."""
    return F.cross_entropy(cosine_scores(queries, prototypes).flatten(0, -2) / temperature, answers.flatten())


def centre_loss(semantic: Tensor, queries: Tensor, answers: Tensor) -> Tensor:
    """How far each class's semantic term points from the mean of its queries. The paper has no such loss.

    Eq. 11 is content with any direction that tells the base classes apart, and that carries over to new ones less well.
    """
    centres = torch.zeros_like(semantic).index_add_(0, answers, queries)
    return 1 - F.cosine_similarity(semantic, centres).mean()


class FinetuningPhase(Phase):
    """The image sets hold pixels if the backbone is trained too, and otherwise its features."""

    title = "Fine-tuning"

    def __init__(
        self, network: ECER, sets: list[Support], semantics: list[Tensor], settings: Finetuning, group: ProcessGroup
    ) -> None:
        super().__init__()
        self.network, self.settings, self.group = network, settings, group
        (self.base, self.val), (self.base_semantics, self.val_semantics) = sets, semantics
        self.epochs, self.steps = settings.epochs, settings.steps

    @property
    def tuned_backbone(self) -> Backbone | None:
        return self.network.backbone if "pixels" in self.base.features else None

    def optimiser(self) -> torch.optim.Optimizer:
        groups = [{"params": self.network.pvsa.parameters(), "lr": self.settings.learning_rate}]
        if self.tuned_backbone is not None:
            groups.append({"params": self.tuned_backbone.parameters(), "lr": self.settings.backbone_rate})
        return torch.optim.AdamW(groups, fused=True)

    def batches(self, epoch: int, shared: torch.Generator) -> Iterator[Episodes]:
        """One episode a step. Each process draws its own."""
        for _ in range(self.steps):
            yield draw_fitting(self.base.labels, 1, self.settings.ways, torch.default_generator)

    def forward(self, episodes: Episodes) -> Tensor:
        network, device, (tasks, answers) = self.network, self.group.runtime.device, episodes
        classes, support_rows, query_rows = (rows.flatten().cpu() for rows in tasks)
        support, queries = self._features(support_rows, query_rows)
        semantic = network.semantic_term(support, self.base_semantics[classes].to(device))
        prototypes = calibrated(network.space(support["embedding"]), semantic, 1, network.blueprint.aggregation.alpha)
        queries, answers, own = network.space(queries), answers[0].to(device), self.settings
        loss = episode_loss(queries, prototypes, answers, own.temperature)
        return loss + own.centre_weight * centre_loss(semantic, queries.detach(), answers)

    def validate(self) -> float:
        """With `tune_alpha`, this also leaves the network with the α that validates best."""
        network, (tasks, answers) = self.network, validation_episodes(self.val.labels)
        terms = prototype_terms(network, network.encode(self.val, self.group.runtime), self.val_semantics, tasks)

        def accuracy_at(alpha: float) -> float:
            network.alpha.fill_(alpha)
            return episode_accuracy(ecer_predictions(network, terms, tasks), answers)["accuracy"]

        return accuracy_at(max(ALPHAS, key=accuracy_at) if self.settings.tune_alpha else float(network.alpha))

    def identity(self) -> tuple[object, list[Tensor]]:
        data = [own for images in (self.base, self.val) for own in (*images.features.values(), images.labels)]
        return (self.settings, self.network.blueprint), [*data, self.base_semantics, self.val_semantics]

    def _features(self, support: Tensor, queries: Tensor) -> tuple[Features, Tensor]:
        """The support images' features, and the queries' embeddings."""
        device, inputs = self.group.runtime.device, self.base.features
        if self.tuned_backbone is None:
            features = {name: inputs[name][support].to(device) for name in ("embedding", *MAPS)}
            return features, inputs["embedding"][queries].to(device)
        pixels = augment(inputs["pixels"][torch.cat([support, queries])].to(device))
        both = block_features(self.tuned_backbone, pixels, self.network.blueprint.architecture.grid)
        return {name: value[: len(support)] for name, value in both.items()}, both["embedding"][len(support) :]


@within_memory("Lower ecer.finetune.ways")
def finetune(
    weights: State,
    sets: list[Support],
    semantics: list[Tensor],
    clip: str,
    recipe: Recipe,
    group: ProcessGroup,
    seed: int,
) -> tuple[ECER, History]:
    """`weights` are the backbone's. `sets` and `semantics` are the base and then the validation classes'."""
    phase = finetuning_phase(weights, sets, semantics, clip, recipe, group, seed)
    return phase.network, run_phase(phase, group, seed)


def finetuning_phase(
    weights: State,
    sets: list[Support],
    semantics: list[Tensor],
    clip: str,
    recipe: Recipe,
    group: ProcessGroup,
    seed: int,
) -> FinetuningPhase:
    """A new network around the backbone, with its statistics fitted and its data ready."""
    backbone = None if recipe.network.frozen else build_backbone(recipe.network)
    if backbone is not None:
        backbone.requires_grad_(recipe.finetune.backbone_rate > 0).load_state_dict(weights)
    base, val, grid = sets[0], thinned(sets[1]), recipe.network.grid
    if recipe.finetune.backbone_rate:
        base, val = (resident(images, group.runtime.device) for images in (base, val))
        sample = encoded(thinned(base), backbone, 1, group.runtime)
    else:
        base, val = (encoded(images, backbone, grid, group.runtime) for images in (base, val))
        sample = base

    *channels, dim = (sample.features[name].shape[-1] for name in (*MAPS, "embedding"))
    blueprint = Blueprint(clip, recipe.network, recipe.pvsa, channels, dim, semantics[0].shape[-1])
    with seeded(seed):
        network = ECER(blueprint, backbone)
    network.fit_statistics(sample.features["embedding"].cpu(), sample.labels, semantics[0])
    return FinetuningPhase(network, [base, val], semantics, recipe.finetune, group)
