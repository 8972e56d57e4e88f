"""What a saved model records of its encoders, so that it sees a photo in the same way in every release."""

from pydantic import BaseModel

from traitshot.core.errors import TraitshotError
from traitshot.data.views import Preprocessing
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.runtime import Runtime


class EncoderRecord(BaseModel):
    name: str
    weights: str
    preprocessing: Preprocessing | None = None


def records_of(extractor: Extractor) -> list[EncoderRecord]:
    return [
        EncoderRecord(name=encoder.name, weights=encoder.spec.weights, preprocessing=preprocessing)
        for encoder, preprocessing in zip(extractor.encoders, extractor.preprocessings, strict=True)
    ]


def restored(records: list[EncoderRecord], runtime: Runtime) -> Extractor:
    """The encoders that a head was fitted on. Other weights under the same name are refused."""
    backbone, *extras = (record.name for record in records)
    extractor = Extractor.named(backbone, extras, runtime)
    shared = extractor.preprocessing._replace(decoder=1)
    extractor.crop = [record.preprocessing or shared for record in records]
    for encoder, record in zip(extractor.encoders, records, strict=True):
        if encoder.spec.weights != record.weights:
            raise TraitshotError(
                f"The weights of {record.name!r} here differ from those that the model was fitted on. "
                "Restore those weights and run `traitshot store --prune 0`, or fit again."
            )
    return extractor
