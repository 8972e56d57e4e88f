"""Episodic fine-tuning of PVSA, either with the backbone or from its features computed once."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.tensors import State
from traitshot.data.episodes import Episodes, draw_fitting
from traitshot.ecer.augmentation import augment
from traitshot.ecer.backbones import MAPS, Backbone, build_backbone
from traitshot.ecer.checkpoints import History
from traitshot.ecer.encoding import block_features, encoded
from traitshot.ecer.image_set import ImageSet
from traitshot.ecer.loop import Phase, run_phase
from traitshot.ecer.network import ECER, Blueprint
from traitshot.ecer.prediction import ecer_predictions, prototype_terms
from traitshot.ecer.presets import Finetuning, Recipe
from traitshot.ecer.pvsa import calibrated
from traitshot.ecer.scoring import VALIDATION_IMAGES, cosine_scores, episode_accuracy, validation_episodes
from traitshot.ecer.team import Team
from traitshot.encoders.features import Features
from traitshot.training.seeds import seeded

ALPHAS = [step / 10 for step in range(1, 10)]


def episode_loss(queries: Tensor, prototypes: Tensor, answers: Tensor, temperature: float) -> Tensor:
    """The queries' cross-entropy (ECER-FSL Eq. 11), as a mean. The shapes are those of `cosine_scores`."""
    return F.cross_entropy(cosine_scores(queries, prototypes).flatten(0, -2) / temperature, answers.flatten())


class FinetuningPhase(Phase):
    """The image sets hold pixels if the backbone is trained too, and otherwise its features."""

    title = "Fine-tuning"

    def __init__(
        self, network: ECER, sets: list[ImageSet], semantics: list[Tensor], settings: Finetuning, team: Team
    ) -> None:
        super().__init__()
        self.network, self.settings, self.team = network, settings, team
        (self.base, self.val), (self.base_semantics, self.val_semantics) = sets, semantics
        self.epochs, self.steps = settings.epochs, settings.steps

    @property
    def tuned_backbone(self) -> Backbone | None:
        return self.network.backbone if "pixels" in self.base.inputs else None

    def optimiser(self) -> torch.optim.Optimizer:
        groups = [{"params": self.network.pvsa.parameters(), "lr": self.settings.learning_rate}]
        if self.tuned_backbone is not None:
            groups.append({"params": self.tuned_backbone.parameters(), "lr": self.settings.backbone_rate})
        return torch.optim.AdamW(groups, fused=True)

    def batches(self, shared: torch.Generator) -> Iterator[Episodes]:
        """One episode a step. Each process draws its own."""
        for _ in range(self.steps):
            yield draw_fitting(self.base.labels, 1, self.settings.ways, torch.default_generator)

    def forward(self, episodes: Episodes) -> Tensor:
        network, device, (tasks, answers) = self.network, self.team.runtime.device, episodes
        classes, support_rows, query_rows = (rows.flatten().cpu() for rows in tasks)
        support, queries = self._features(support_rows, query_rows)
        semantic = network.semantic_term(support, self.base_semantics[classes].to(device))
        prototypes = calibrated(network.space(support["embedding"]), semantic, 1, network.blueprint.aggregation.alpha)
        return episode_loss(
            network.space(queries)[None], prototypes[None], answers.to(device), self.settings.temperature
        )

    def validate(self) -> float:
        """With `tune_alpha`, this also leaves the network with the α that validates best."""
        network, (tasks, answers) = self.network, validation_episodes(self.val.labels)
        terms = prototype_terms(network, network.encode(self.val, self.team.runtime), self.val_semantics, tasks)

        def accuracy_at(alpha: float) -> float:
            network.alpha.fill_(alpha)
            return episode_accuracy(ecer_predictions(network, terms, tasks), answers)["accuracy"]

        return accuracy_at(max(ALPHAS, key=accuracy_at) if self.settings.tune_alpha else float(network.alpha))

    def identity(self) -> tuple[object, list[Tensor]]:
        data = [*self.base.tensors(), *self.val.tensors(), self.base_semantics, self.val_semantics]
        return (self.settings, self.network.blueprint), data

    def _features(self, support: Tensor, queries: Tensor) -> tuple[Features, Tensor]:
        """The support images' features, and the queries' embeddings."""
        device, inputs = self.team.runtime.device, self.base.inputs
        if self.tuned_backbone is None:
            features = {name: inputs[name][support].to(device) for name in ("embedding", *MAPS)}
            return features, inputs["embedding"][queries].to(device)
        pixels = augment(inputs["pixels"][torch.cat([support, queries])].to(device))
        both = block_features(self.tuned_backbone, pixels, self.network.blueprint.architecture.grid)
        return {name: value[: len(support)] for name, value in both.items()}, both["embedding"][len(support) :]


def finetune(
    weights: State, sets: list[ImageSet], semantics: list[Tensor], clip: str, recipe: Recipe, team: Team, seed: int
) -> tuple[ECER, History]:
    """`weights` are the backbone's. `sets` and `semantics` are the base and then the validation classes'."""
    phase = finetuning_phase(weights, sets, semantics, clip, recipe, team, seed)
    return phase.network, run_phase(phase, team, seed)


def finetuning_phase(
    weights: State, sets: list[ImageSet], semantics: list[Tensor], clip: str, recipe: Recipe, team: Team, seed: int
) -> FinetuningPhase:
    """A new network around the backbone, with its statistics fitted and its data ready."""
    backbone = None if recipe.network.frozen else build_backbone(recipe.network)
    if backbone is not None:
        backbone.requires_grad_(recipe.finetune.backbone_rate > 0).load_state_dict(weights)
    base, val, grid = sets[0], sets[1].thinned(VALIDATION_IMAGES), recipe.network.grid
    if recipe.finetune.backbone_rate:
        sample = encoded(base.thinned(VALIDATION_IMAGES), backbone, 1, team.runtime)
    else:
        base, val = (encoded(images, backbone, grid, team.runtime) for images in (base, val))
        sample = base

    *channels, dim = (sample.inputs[name].shape[-1] for name in (*MAPS, "embedding"))
    blueprint = Blueprint(clip, recipe.network, recipe.pvsa, channels, dim, semantics[0].shape[-1])
    with seeded(seed):
        network = ECER(blueprint, backbone)
    network.fit_statistics(sample.inputs["embedding"], sample.labels, semantics[0])
    return FinetuningPhase(network, [base, val], semantics, recipe.finetune, team)
