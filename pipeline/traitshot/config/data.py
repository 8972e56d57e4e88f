"""The settings that say how labelled photos are read."""

from typing import Annotated

from traitshot.config.fields import OneOrMany, Section


class ReadingOptions(Section):
    """`Settings` has these among its own, so it can be given wherever they are asked for."""

    layout: str = "auto"
    pattern: str | None = None
    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    multi_label: bool = False
    exclude: Annotated[tuple[str, ...], OneOrMany] = ()


AUTO = ReadingOptions()
