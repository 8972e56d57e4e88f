"""The settings of ECER-FSL's pipeline."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from traitshot.config.fields import Location, OptionalFile, Section, Share


class ECERCaptions(Section):
    file: OptionalFile = None
    model: str | None = None


class ECERNetwork(Section):
    backbone: Literal["resnet12", "visformer", "clip"] | None = None
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] | None = None
    size: int | None = Field(default=None, ge=16)
    grid: PositiveInt | None = None
    pooled: int | None = Field(default=None, ge=1, le=4)
    power: float | None = Field(default=None, gt=0, le=1)


class ECERPretrain(Section):
    epochs: PositiveInt | None = None
    batch_size: int | None = Field(default=None, ge=2)
    optimiser: Literal["sgd", "adam"] | None = None
    learning_rate: PositiveFloat | None = None
    global_weight: float | None = Field(default=None, ge=0)
    local_weight: float | None = Field(default=None, ge=0)
    adapter: bool | None = None
    compile: bool | None = None


class ECERPVSA(Section):
    blocks: int | None = Field(default=None, ge=0, le=4)
    calibration: bool | None = None
    residual: bool | None = None
    alpha: Share | None = None
    width: PositiveInt | None = None
    hidden: PositiveInt | None = None
    dropout: float | None = Field(default=None, ge=0, lt=1)
    shortcut: bool | None = None
    trust: bool | None = None
    whitening: float | None = Field(default=None, ge=0, lt=1)


class ECERFinetune(Section):
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = None
    ways: int | None = Field(default=None, ge=2)
    learning_rate: PositiveFloat | None = None
    backbone_rate: float | None = Field(default=None, ge=0)
    temperature: PositiveFloat | None = None
    centre_weight: float | None = Field(default=None, ge=0)
    tune_alpha: bool | None = None


class ECEREvaluation(Section):
    ways: int | None = Field(default=None, ge=2)
    shots: PositiveInt = 1
    queries: PositiveInt = 15
    episodes: int = Field(default=600, ge=2)


class ECERSettings(Section):
    """Below `processes`, None stands for the preset's value."""

    preset: Literal["demo", "cpu", "clip", "paper"] = "clip"
    model: Location = Path("artifacts/ecer/model")
    data: Location = Path("examples/fashion-mnist")
    split: Literal["auto", "cifar-fs", "fc100", "miniimagenet"] = "auto"
    test_data: OptionalFile = None
    class_names: OptionalFile = None
    descriptions: OptionalFile = None
    captions: ECERCaptions = ECERCaptions()
    clip: str = "ViT-B-32"
    top_k: NonNegativeInt = 10
    processes: PositiveInt = 1
    images_per_class: PositiveInt | Literal["all"] | None = None
    network: ECERNetwork = ECERNetwork()
    pretrain: ECERPretrain = ECERPretrain()
    pvsa: ECERPVSA = ECERPVSA()
    finetune: ECERFinetune = ECERFinetune()
    evaluation: ECEREvaluation = ECEREvaluation()
