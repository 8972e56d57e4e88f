"""What the last two stages share: the trained model, and the test classes as it sees them."""

import torch

from stages.ecer.files import FOLDER
from stages.ecer.inputs import read_images
from traitshot.config.settings import Settings
from traitshot.data.episodes import Episodes, draw_episodes
from traitshot.data.support import Support
from traitshot.methods.ecer.network.folder import read_network
from traitshot.methods.ecer.network.model import ECER
from traitshot.methods.ecer.presets import recipe_of


def read_test(settings: Settings) -> tuple[ECER, Support, Episodes]:
    model, images, own = read_network(FOLDER / "model"), read_images("test"), settings.ecer.evaluation
    ways = own.ways or min(recipe_of(settings.ecer).ways, len(images.labels.unique()))
    random = torch.Generator().manual_seed(settings.seed)
    return model, images, draw_episodes(images.labels, own.episodes, ways, own.shots, own.queries, random)
