"""Made-up photos and features."""

import itertools
import zlib

import numpy as np
from PIL import Image

COLOURS = {"red": (200, 40, 40), "green": (40, 180, 60), "blue": (40, 60, 210), "yellow": (230, 220, 40)}
TINY_CONFIG = {
    "embed_dim": 32,
    "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 64, "layers": 3},
    "text_cfg": {"width": 32, "heads": 2, "layers": 1},
}


def picture(colour, seed=0, size=(60, 48)):
    """Blotches around one colour."""
    blotches = np.random.default_rng([seed, zlib.crc32(colour.encode())]).normal(COLOURS[colour], 25, (4, 5, 3))
    return Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def write_photos(root, counts, seed=0, folders=None):
    for colour, count in counts.items():
        (folder := root / (folders or {}).get(colour, colour)).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture(colour, 1000 * seed + number).save(folder / f"{number}.png")
    return root


def write_mixtures(root, each, seed=0):
    """Photos with every choice of a red, a green and a blue band, and a table with a 1 or nothing for each."""
    colours, lines = ["red", "green", "blue"], []
    for *shown, number in itertools.product(*[["", "1"]] * 3, range(each)):
        name = "-".join([*itertools.compress(colours, shown), f"{number}.png"])
        pixels = np.random.default_rng([seed, zlib.crc32(name.encode())]).normal(120, 25, (6, 6, 3))
        for band, colour in itertools.compress(enumerate(colours), shown):
            pixels[2 * band : 2 * band + 2] += np.subtract(COLOURS[colour], 120)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((48, 48), Image.Resampling.BICUBIC).save(
            root / name
        )
        lines.append(",".join([name, *shown]))
    (root / "labels.csv").write_text("\n".join([",".join(["path", *colours]), *lines]))
    return root / "labels.csv"


class Blobs:
    """Classes as Gaussian blobs on a sphere, with texts that point at them as well as `text_noise` allows."""

    def __init__(self, classes, noise=1.0, text_noise=1.0, dim=64):
        import torch

        self.generator = torch.Generator().manual_seed(0)
        self.noise, self.centres = noise, self._normal(classes, dim)
        self.names = self._unit(self.centres + text_noise * self._normal(classes, dim) + 6)

    def support(self, counts):
        import torch

        from traitshot.data.support import Support

        labels = torch.arange(len(self.centres)).repeat_interleave(torch.tensor(counts))
        points = self.centres[labels] + self.noise * self._normal(len(labels), self.centres.shape[1])
        features = {"embedding": self._unit(points + 1), "middle": self._normal(len(labels), 32)}
        return Support({name: value[:, None] for name, value in features.items()}, labels)

    def task(self, support, **settings):
        from traitshot.config.reading import make_settings
        from traitshot.methods.task import Task
        from traitshot.traits.summary import ClassTexts

        texts = ClassTexts(self.names, 0 * self.names, 0 * self.names, self.names[:0])
        return Task(support, {"embedding": texts}, make_settings(settings))

    def fit(self, method, support, **settings):
        from traitshot.methods.registry import method_named

        return method_named(method).fit(self.task(support, **settings))

    def recalls(self, head, each=200):
        queries = self.support([each] * len(self.centres))
        right = head.scores(queries.plain(slice(None))).argmax(1) == queries.labels
        return queries.class_means(right)

    def _normal(self, *shape):
        import torch

        return torch.randn(*shape, generator=self.generator)

    def _unit(self, vectors):
        return vectors / vectors.norm(dim=-1, keepdim=True)
