"""The extractor of all that the listed methods read."""

from pydantic import TypeAdapter

from stages.stage import as_measured, read_json
from traitshot.config.settings import Settings
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.inputs import Inputs


def planned_extractor(settings: Settings) -> Extractor:
    return Extractor.of(as_measured(settings), TypeAdapter(Inputs).validate_python(read_json("needs/inputs")))
