"""Every setting, with its default and its limits. `params.yaml` explains each one."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class LLMSettings(Section):
    model: str | None = None
    api_base: str | None = None
    properties: PositiveInt = 15
    entities: PositiveInt = 15
    temperature: float | None = Field(None, ge=0)
    max_tokens: PositiveInt = 2048
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 60
    retries: NonNegativeInt = 4


class Settings(Section):
    data: Path = Path("examples/fashion-mnist")
    class_names: Path | None = None
    shots: PositiveInt | Literal["all"] = 16
    seed: NonNegativeInt = 1
    domain: str | None = None
    descriptions: Path | None = None
    llm: LLMSettings = LLMSettings()
