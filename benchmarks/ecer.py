"""python -m benchmarks.ecer table3|table4|figure5... [--seed N]... [-S KEY=VALUE]...

ECER-FSL's ablations as Markdown tables. Rows that differ only in fine-tuning share one pre-trained backbone.
"""

from collections.abc import Iterator, Sequence
from statistics import mean
from typing import Annotated, Any, NamedTuple

import torch
import typer
from torch import Tensor

from traitshot.cli.options import Assignments, settings_from
from traitshot.config.reading import make_settings
from traitshot.config.settings import Settings
from traitshot.core.errors import exit_on_user_error
from traitshot.core.features import joined
from traitshot.core.tensors import State
from traitshot.data.episodes import draw_episodes
from traitshot.data.reader import DataReader
from traitshot.data.support import Support
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.data.benchmark import data_of, index_parts
from traitshot.methods.ecer.data.captions import caption_images
from traitshot.methods.ecer.data.entities import entities_of
from traitshot.methods.ecer.data.pixels import load_pixels
from traitshot.methods.ecer.data.semantics import clip_of, embed_captions, embed_classes
from traitshot.methods.ecer.evaluation.episodes import evaluate_episodes
from traitshot.methods.ecer.network.backbones import Backbone
from traitshot.methods.ecer.network.encoding import encoded
from traitshot.methods.ecer.presets import Recipe, recipe_of
from traitshot.methods.ecer.training.finetuning import finetune
from traitshot.methods.ecer.training.pretraining import Captions, pretrain
from traitshot.training.process_group import ProcessGroup

MOST_ENTITIES = 15
AS_IN_THE_PAPER = {"pvsa.shortcut": False, "pvsa.trust": False}
EXPERIMENTS: dict[str, dict[str, dict[str, Any]]] = {
    "table3": {
        "cross-entropy": {"pretrain.adapter": False, "pretrain.local_weight": 0, "pretrain.global_weight": 0},
        "+ global loss": {"pretrain.adapter": False, "pretrain.local_weight": 0},
        "+ local loss": {"pretrain.adapter": False},
        "+ adapter": {},
    },
    "table4": {
        "SVPE": {"pvsa.calibration": False, "top_k": 0},
        "SVPE, calibration": {"top_k": 0},
        "SVPE, entities": {"pvsa.calibration": False},
        "SVPE, calibration, entities": {},
    },
    "figure5": {
        **{f"entities: {count}": {"top_k": count} for count in (0, 2, 5, 10, MOST_ENTITIES)},
        **{f"blocks: {count}": {"pvsa.blocks": count} for count in range(5)},
    },
}


class Benchmark(NamedTuple):
    """`images` and `semantics` are the base, the validation and the test classes'."""

    images: list[Support]
    semantics: list[Tensor]
    captions: Captions

    @classmethod
    def of(cls, settings: Settings) -> "Benchmark":
        recipe, clip, images, semantics = recipe_of(settings.ecer), clip_of(settings), [], []
        for part, (table, classes) in index_parts(settings.ecer, recipe.images_per_class).items():
            read = DataReader(data_of(part, settings.ecer))
            pixels = joined(list(load_pixels(table["path"].tolist(), read, recipe.network.size)))
            entities, vectors = embed_classes(classes, entities_of(classes, settings), clip, MOST_ENTITIES)
            images.append(Support.of(pixels, table["label"], classes["label"]))
            semantics.append(vectors)
            if part == "base":
                texts = caption_images(table, classes, entities, read, settings)["caption"]
        return cls(images, semantics, Captions(**embed_captions(texts, clip)))


class Study:
    """Trains and tests a model for each row, and keeps each backbone with its features."""

    def __init__(self, benchmark: Benchmark, settings: Settings) -> None:
        self.benchmark, self.settings, self.group = benchmark, settings, ProcessGroup(Runtime.of(settings))
        self.kept: dict[tuple[object, int], tuple[State, list[Support]]] = {}

    def table(self, experiment: str, seeds: Sequence[int]) -> Iterator[str]:
        yield f"| {experiment} | {' | '.join(f'seed {seed}' for seed in seeds)} | mean | its prototype baseline |"
        yield "|---" * (len(seeds) + 3) + "|"
        for title, changes in EXPERIMENTS[experiment].items():
            runs = [self.metrics(AS_IN_THE_PAPER | changes, seed) for seed in seeds]
            ecer, baseline = ([run[method]["accuracy"] for run in runs] for method in ("ecer", "prototype"))
            yield f"| {title} | {' | '.join(f'{own:.2f}' for own in [*ecer, mean(ecer), mean(baseline)])} |"

    def metrics(self, changes: dict[str, Any], seed: int) -> dict[str, dict[str, float]]:
        """Every row and every training seed is tested on the same episodes."""
        own = make_settings({"ecer": self.settings.ecer.model_dump()}, {"ecer": changes}).ecer
        recipe, semantics = recipe_of(own), [vectors[:, : 1 + own.top_k] for vectors in self.benchmark.semantics]
        weights, (*fitting, test) = self._pretrained(recipe, seed)
        network, _ = finetune(weights, fitting, semantics[:2], own.clip, recipe, self.group, seed)
        sizes = own.evaluation.episodes, recipe.ways, own.evaluation.shots, own.evaluation.queries
        episodes = draw_episodes(test.labels, *sizes, torch.Generator().manual_seed(self.settings.seed))
        features = network.encode(test, self.group.runtime)
        return evaluate_episodes(network, features, semantics[2], episodes, self.settings.fusion)

    def backbone(self, recipe: Recipe, seed: int) -> Backbone:
        base, val, _ = self.benchmark.images
        return pretrain(base, self.benchmark.captions, val, recipe, self.group, seed)[0]

    def _pretrained(self, recipe: Recipe, seed: int) -> tuple[State, list[Support]]:
        if (key := (recipe.pretrain, seed)) not in self.kept:
            backbone, sets = self.backbone(recipe, seed), self.benchmark.images
            if not recipe.finetune.backbone_rate:
                sets = [encoded(images, backbone, recipe.network.grid, self.group.runtime) for images in sets]
            self.kept[key] = backbone.state_dict(), sets
        return self.kept[key]


def main(
    experiments: Annotated[list[str], typer.Argument(help=", ".join(EXPERIMENTS))],
    seed: Annotated[list[int] | None, typer.Option(help="A training seed. Repeatable. Default: 1 and 2.")] = None,
    assignments: Assignments = None,
) -> None:
    """The preset is `cpu` unless -S says otherwise. Give the data as -S ecer.data=FOLDER."""
    with exit_on_user_error():
        settings = settings_from({"ecer.preset": "cpu"}, assignments)
        if set(experiments) - EXPERIMENTS.keys() or recipe_of(settings.ecer).network.frozen:
            raise typer.BadParameter(f"Choose among {', '.join(EXPERIMENTS)}, and a backbone that is trained.")
        study = Study(Benchmark.of(settings), settings)
        for experiment in experiments:
            for line in [*study.table(experiment, seed or [1, 2]), ""]:
                print(line, flush=True)


if __name__ == "__main__":
    typer.run(main)
