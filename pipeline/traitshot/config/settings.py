"""The settings of the CLIP pipeline and of `fit`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from traitshot.config.data import ReadingOptions
from traitshot.config.ecer import ECERSettings
from traitshot.config.fields import Location, MissRates, OneOrMany, OptionalFile, Section, Share, miss_rate

RECORDED = {"shots", "seed", "dataset", "class_names", "descriptions", "domain", "crop", "views"}
RECORDED |= {"traits", "bct", "fusion", "patches", "options", "miss_at_most", "multi_label"}
NOT_RECORDED = "not recorded"


class LLMSettings(Section):
    model: str | None = None
    api_base: str | None = None
    properties: PositiveInt = 15
    entities: PositiveInt = 15
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: PositiveInt | None = 2048
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 60
    retries: NonNegativeInt = 4


class TraitSettings(Section):
    use: Literal["given", "bank", "shuffled", "none"] = "given"
    selection: Literal["discriminative", "paper"] = "discriminative"
    extra_classes: bool | Literal["auto"] = "auto"
    per_class: PositiveInt = 8
    clusters: PositiveInt | Literal["auto", "paper", "none"] = "auto"
    top_m: PositiveInt = 3
    phrases: PositiveInt = 5
    confusions: PositiveInt = 5
    top_k: PositiveInt = 10


class MPGSettings(Section):
    layers: PositiveInt = 2
    temperature: PositiveFloat = 0.3
    negatives: PositiveInt = 100
    hard_share: tuple[Share, Share] = (0.1, 0.4)
    focus: Annotated[float, Field(ge=0)] = 0.3
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 16
    max_steps_per_epoch: PositiveInt = 100
    learning_rate: PositiveFloat = 5e-4


class CacheSettings(Section):
    alpha: PositiveFloat = 0.1
    beta: PositiveFloat = 0.1
    sharpness: PositiveFloat = 5.5
    epochs: PositiveInt = 15
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 4e-3


class BCTSettings(Section):
    mpg: MPGSettings = MPGSettings()
    cache: CacheSettings = CacheSettings()


class FusionSettings(Section):
    max_photos: PositiveInt = 16_000
    cascade: bool = True


class PatchSettings(Section):
    encoder: str | None = "facebook/dinov2-small"
    zoom: Annotated[float, Field(gt=0, le=8)] | Literal["auto"] = "auto"


class StudentSettings(Section):
    photos: OptionalFile = None
    size: Annotated[int, Field(ge=32, le=512)] | None = None


class SweepSettings(Section):
    shots: tuple[PositiveInt, ...] = ()
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], Field(min_length=1)] = (1, 2, 3)


def _rising(ends: tuple[int, int]) -> tuple[int, int]:
    if ends[0] >= ends[1]:
        raise ValueError("black must be less than white")
    return ends


class Settings(ReadingOptions):
    data: Location = Path("examples/fashion-mnist")
    dataset: str = "auto"
    class_names: OptionalFile = None
    unlabelled: OptionalFile = None
    shots: PositiveInt | Literal["all"] = 16
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    method: str = "fusion"
    methods: Annotated[tuple[str, ...], OneOrMany] = ("fusion", "traits", "bct")
    baselines: Annotated[tuple[str, ...], OneOrMany] = (
        "zero_shot",
        "zero_shot_descriptions",
        "prototype",
        "linear_probe",
        "tip_adapter",
        "tip_adapter_f",
        "gda",
    )
    miss_at_most: MissRates = ()
    sweep: SweepSettings = SweepSettings()
    backbone: str = "ViT-B-32"
    extra_encoders: Annotated[tuple[str, ...], OneOrMany] = ("ViT-B-16-SigLIP2",)
    crop: Literal["whole", "centre"] = "whole"
    sample_range: Literal["auto"] | Annotated[tuple[int, int], AfterValidator(_rising)] = "auto"
    views: Annotated[int, Field(ge=1, le=64)] = 4
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    executor: Literal["local", "ray"] = "local"
    descriptions: OptionalFile = None
    domain: str | None = None
    llm: LLMSettings = LLMSettings()
    traits: TraitSettings = TraitSettings()
    bct: BCTSettings = BCTSettings()
    fusion: FusionSettings = FusionSettings()
    patches: PatchSettings = PatchSettings()
    student: StudentSettings = StudentSettings()
    ecer: ECERSettings = ECERSettings()
    options: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def all_methods(self) -> tuple[str, ...]:
        """What a pipeline run fits. The methods that it usually compares give a photo one label."""
        if self.multi_label:
            return (self.method,)
        return tuple(dict.fromkeys([self.method, *self.methods, *self.baselines]))

    @property
    def miss_rates(self) -> dict[str, float]:
        return dict(map(miss_rate, self.miss_at_most))

    def anchored(self) -> "Settings":
        """With the names, the traits and a given ECER model by absolute paths, so that a saved model finds them."""
        files = {name: getattr(self, name) for name in ("class_names", "descriptions")}
        update = {name: file.absolute() for name, file in files.items() if file}
        if "model" in self.ecer.model_fields_set:
            update["ecer"] = self.ecer.model_copy(update={"model": self.ecer.model.absolute()})
        return self.model_copy(update=update)

    def recorded(self) -> dict[str, JsonValue]:
        """What a saved model keeps of these. A server's address may hold a key, so only its use is noted."""
        llm = self.llm.model_dump(mode="json") | {"api_base": self.llm.api_base and NOT_RECORDED}
        ecer = self.model_dump(mode="json", include={"ecer": {"model"}}) if self.ecer.model.is_absolute() else {}
        return self.model_dump(mode="json", include=RECORDED) | {"llm": llm} | ecer
