"""The kinds of value that settings take."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
)
from pydantic_core import PydanticCustomError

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


def miss_rate(promise: str) -> tuple[str, float]:
    """`defective=5%` as ("defective", 0.05)."""
    if match := re.fullmatch(r"(.+)=\s*(\d*[.,]?\d+)\s*(%?)\s*", promise):
        rate = float(match[2].replace(",", ".")) / (100 if match[3] else 1)
        if 0 < rate < 1:
            return match[1].strip(), rate
    raise PydanticCustomError("miss_rate", "a label and a rate between 0 and 100%, as in defective=5%")


MissRates = Annotated[tuple[str, ...], OneOrMany, AfterValidator(lambda own: tuple(filter(miss_rate, own)))]
