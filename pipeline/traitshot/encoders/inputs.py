"""What a method reads of a photo: some outputs of an encoder, on a view. These three also key the store."""

from dataclasses import dataclass, field
from typing import Literal

from traitshot.config.settings import Settings

VECTORS = ("embedding", "early", "middle", "late", "stage2", "stage3", "stage4", "texture", "unusual")
"""The outputs that sum up a whole photo. Given all of them, an encoder gives those that it has."""

BACKBONE = ""
"""The name of the input that every method gets: the backbone on its usual view."""


@dataclass(frozen=True)
class View:
    """A square of `size` pixels, or else of the encoder's own size, under `crop`, or else under that setting."""

    size: int | None = None
    crop: Literal["whole", "centre"] | None = None


@dataclass
class Input:
    """`outputs` are any of VECTORS, `patches`, and `block1`, `block2` and so on. Without an encoder it is `pixels`."""

    encoder: str | None
    outputs: tuple[str, ...] = VECTORS
    view: View = field(default_factory=View)

    def __post_init__(self) -> None:
        self.outputs = (self.outputs,) if isinstance(self.outputs, str) else tuple(self.outputs)


Inputs = dict[str, Input]
"""By names of a method's choice. The output `block6` of the input `detail` is the feature `detail.block6`."""


def usual_inputs(settings: Settings) -> Inputs:
    """The vectors of the backbone and of each extra encoder."""
    names = dict.fromkeys([settings.backbone, *settings.extra_encoders])
    return {usual_name(place): Input(name) for place, name in enumerate(names)}


def usual_name(place: int) -> str:
    return f"extra{place}" if place else BACKBONE


def feature_name(input_name: str, output: str) -> str:
    return output if input_name == BACKBONE else f"{input_name}.{output}"


def feature_names(inputs: Inputs) -> set[str]:
    return {feature_name(name, output) for name, own in inputs.items() for output in own.outputs}


def origin_of(feature: str) -> tuple[str, str]:
    """The input's name and the output, which `feature_name` joined."""
    input_name, _, output = feature.rpartition(".")
    return input_name, output
