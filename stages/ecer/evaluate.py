"""Judge ECER and its baselines on episodes of the test classes. Each image is encoded once."""

import json

from stages.ecer.files import FOLDER
from stages.ecer.inputs import read_semantics
from stages.ecer.testing import read_test
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.evaluation.episodes import evaluate_episodes


def evaluate(settings: Settings) -> None:
    network, images, episodes = read_test(settings)
    count, ways, shots = episodes.tasks.support.shape
    logger.info(f"Testing on {count} {ways}-way {shots}-shot episodes.")
    runtime = Runtime.of(settings)
    features = network.to(runtime.device).encode(images, runtime)
    metrics = evaluate_episodes(network, features, read_semantics("test"), episodes, settings.fusion)
    (FOLDER / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")


if __name__ == "__main__":
    run(evaluate)
