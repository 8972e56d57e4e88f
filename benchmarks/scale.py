"""Fusion at ImageNet's shape, on synthetic features, against encoding that many images: python -m benchmarks.scale"""

import resource

import torch
import typer
from torch.nn import functional as F

from benchmarks.timing import timed
from traitshot.config.settings import Settings
from traitshot.encoders.extraction import CPU_BATCH, Extractor
from traitshot.heads.calibration import calibrate
from traitshot.heads.fusion.head import fusion
from traitshot.support import ClassTexts, Support


def main(classes: int = 1000, shots: int = 16) -> None:
    settings = Settings()
    extractor = Extractor.of(settings)
    pixels = torch.randint(256, (CPU_BATCH, extractor.framing.size, extractor.framing.size, 3)).byte()
    widths = {name: value.shape[-1] for name, value in extractor.encode(pixels).items() if name != "patches"}
    encoding = min(timed(lambda: extractor.encode(pixels))[0] for _ in range(3)) * classes * shots / CPU_BATCH

    labels = torch.arange(classes).repeat_interleave(shots)
    centres = {name: torch.randn(classes, width) for name, width in widths.items()}
    noisy = ((name, own[labels] + 8 * torch.randn(len(labels), own.shape[1])) for name, own in centres.items())
    support = Support({name: F.normalize(own, dim=-1).half()[:, None] for name, own in noisy}, labels)
    texts = ClassTexts(*[F.normalize(centres["embedding"] + 3 * torch.randn(classes, widths["embedding"]), dim=-1)] * 4)

    fitting, head = timed(lambda: fusion(support, texts, settings.fusion))
    calibrating, _ = timed(lambda: calibrate(head, lambda part: fusion(part, texts, settings.fusion), support))
    print(f"encoding (from a sample) {encoding:.0f} s, fitting {fitting:.0f} s, calibrating {calibrating:.0f} s")
    print(f"fitting and calibrating take {(fitting + calibrating) / encoding:.0%} of the encoding's time")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    typer.run(main)
