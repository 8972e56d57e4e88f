"""Draw the first test episode: its t-SNE, and what each entity takes from its first support image."""

from stages.ecer.files import FOLDER, read_part
from stages.ecer.inputs import read_semantics
from stages.ecer.testing import read_test
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.methods.ecer.data.benchmark import data_of
from traitshot.methods.ecer.data.loading import image_loader
from traitshot.methods.ecer.evaluation.figures import draw_maps, draw_tsne, first_episode


def draw(settings: Settings) -> None:
    network, images, episodes = read_test(settings)
    scene = first_episode(network, images, read_semantics("test"), episodes)
    classes, entities = read_part("test", "classes"), read_part("test", "entities")
    draw_tsne(scene, classes, FOLDER / "tsne.png")
    photo = DataReader(data_of("test", settings.ecer))(read_part("test", "images")["path"][scene.rows[0]])
    draw_maps(scene, photo, image_loader(settings), classes, entities, FOLDER / "maps.png")


if __name__ == "__main__":
    run(draw)
