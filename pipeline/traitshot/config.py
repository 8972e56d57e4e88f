"""Every setting, with its default and its limits. `params.yaml` explains each one."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from traitshot.core.errors import TraitshotError, first_line

Baseline = Literal[
    "zero_shot", "zero_shot_descriptions", "prototype", "linear_probe", "tip_adapter", "tip_adapter_f", "gda"
]
Method = Literal["fusion", "bct", "ecer", Baseline]

METHODS = get_args(Method)

NO_FILE = Path("prompts/none")
"""DVC needs every dependency to be a file, so `params.yaml` names this one where it means none."""

Location = Annotated[Path, AfterValidator(Path.expanduser)]
OptionalFile = Annotated[
    Location | None,
    AfterValidator(lambda path: None if path == NO_FILE else path),
    PlainSerializer(lambda path: (path or NO_FILE).as_posix(), when_used="json"),
]
Share = Annotated[float, Field(ge=0, le=1)]
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class LLMSettings(Section):
    model: str | None = None
    api_base: str | None = None
    properties: PositiveInt = 15
    entities: PositiveInt = 15
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: PositiveInt = 2048
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 60
    retries: NonNegativeInt = 4


class TraitSettings(Section):
    use: Literal["given", "bank", "shuffled", "none"] = "given"
    clusters: PositiveInt | Literal["auto", "none"] = "auto"
    top_m: PositiveInt = 3
    phrases: PositiveInt = 5
    confusions: PositiveInt = 5
    top_k: PositiveInt = 10


class MPGSettings(Section):
    layers: PositiveInt = 2
    temperature: PositiveFloat = 0.3
    negatives: PositiveInt = 100
    hard_share: tuple[Share, Share] = (0.1, 0.4)
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 16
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


class ECERCaptions(Section):
    file: OptionalFile = None
    model: str | None = None


class ECERNetwork(Section):
    backbone: Literal["resnet12", "visformer", "clip"] | None = None
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] | None = None
    size: int | None = Field(default=None, ge=16)
    grid: PositiveInt | None = None


class ECERPretrain(Section):
    epochs: PositiveInt | None = None
    batch_size: int | None = Field(default=None, ge=2)
    optimiser: Literal["sgd", "adam"] | None = None
    learning_rate: PositiveFloat | None = None
    temperature: PositiveFloat | None = None
    global_weight: float | None = Field(default=None, ge=0)
    local_weight: float | None = Field(default=None, ge=0)
    adapter: bool | None = None


class ECERPVSA(Section):
    blocks: int | None = Field(default=None, ge=0, le=4)
    calibration: bool | None = None
    alpha: Share | None = None
    width: PositiveInt | None = None
    hidden: PositiveInt | None = None
    dropout: float | None = Field(default=None, ge=0, lt=1)
    shortcut: bool | None = None
    whitening: float | None = Field(default=None, ge=0, lt=1)


class ECERFinetune(Section):
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = None
    episodes: PositiveInt | None = None
    ways: int | None = Field(default=None, ge=2)
    learning_rate: PositiveFloat | None = None
    backbone_rate: float | None = Field(default=None, ge=0)
    temperature: PositiveFloat | None = None
    tune_alpha: bool | None = None


class ECEREvaluation(Section):
    ways: int | None = Field(default=None, ge=2)
    shots: PositiveInt = 1
    queries: PositiveInt = 15
    episodes: int = Field(default=600, ge=2)


class ECERSettings(Section):
    """Below `processes`, None stands for the preset's value."""

    preset: Literal["demo", "cpu", "clip", "paper"] = "demo"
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


class Settings(Section):
    data: Location = Path("examples/fashion-mnist")
    class_names: OptionalFile = None
    shots: PositiveInt | Literal["all"] = 16
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 1
    method: Method = "fusion"
    baselines: Annotated[tuple[Baseline, ...], OneOrMany] = get_args(Baseline)
    backbone: str = "ViT-B-32"
    extra_encoders: Annotated[tuple[str, ...], OneOrMany] = ("facebook/dinov2-small",)
    views: Annotated[int, Field(ge=1, le=64)] = 4
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    descriptions: OptionalFile = None
    domain: str | None = None
    llm: LLMSettings = LLMSettings()
    traits: TraitSettings = TraitSettings()
    bct: BCTSettings = BCTSettings()
    fusion: FusionSettings = FusionSettings()
    ecer: ECERSettings = ECERSettings()


def make_settings(*layers: Mapping[str, Any]) -> Settings:
    """Validate settings, given as nested or dotted keys. Later layers win. A fault is a one-line error."""
    nested: dict[str, Any] = {}
    for layer in layers:
        for key, value in _dotted(layer):
            *sections, name = key.split(".")
            place = nested
            for section in sections:
                if not isinstance(place.get(section), dict):
                    place[section] = {}
                place = place[section]
            place[name] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        raise TraitshotError(_explain(error)) from None


def read_settings(path: Path) -> Settings:
    values = _parse(path.read_bytes(), str(path))
    if not isinstance(values, dict):
        raise TraitshotError(f"{path} must hold settings as 'name: value' lines.")
    return make_settings(values)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`["bct.mpg.epochs=5"]` as `{"bct.mpg.epochs": 5}`. Values are YAML, as they are for `dvc exp run -S`."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise TraitshotError(f"-S {assignment}: write a setting as key=value.")
        values[key.strip()] = _parse(value, f"-S {key}")
    return values


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise TraitshotError(f"{origin} is not valid YAML: {first_line(error)}.") from None


def _dotted(values: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _explain(error: ValidationError) -> str:
    known = [key for key, _ in _dotted(Settings().model_dump())]
    problems = error.errors()
    where = ".".join(map(str, problems[0]["loc"]))
    if problems[0]["type"] == "extra_forbidden":
        close = get_close_matches(where, known, 1)
        return f"There is no setting {where!r}." + (f" Did you mean {close[0]!r}?" if close else "")
    key = next((key for key in known if f"{where}.".startswith(f"{key}.")), where)
    own = [p["msg"] for p in problems if ".".join(map(str, p["loc"])).startswith(key)]  # one a union member
    wanted = ", or ".join(dict.fromkeys(message.removeprefix("Input should be ") for message in own))
    return f"The setting {key} cannot be {problems[0]['input']!r}. Expected: {wanted}."
