"""The kinds of value that settings take."""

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
