"""What a saved model records of its encoders, so that it sees a photo in the same way in every release."""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from traitshot.core.errors import TraitshotError
from traitshot.data.views import Preprocessing
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.format_1 import as_in_format_1
from traitshot.encoders.pooling import POOLING
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.towers import Colours


class Scaling(BaseModel):
    """The fields of Preprocessing, under their names."""

    size: int
    interpolation: Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
    resize_mode: Literal["shortest", "squash"]
    crop_pct: float
    decoder: Literal[1, 2, 3]


class EncoderRecord(BaseModel):
    """A record of format 1 has only the name and the weights' fingerprint. Before format 3, none was in `int8`."""

    name: str
    weights: str
    revision: str | None = None
    size: int | None = None
    preprocessing: Scaling | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    pooling: int = 1
    int8: bool = False


def records_of(extractor: Extractor) -> list[EncoderRecord]:
    return [
        EncoderRecord(
            name=encoder.name,
            weights=encoder.spec.weights,
            revision=encoder.spec.revision,
            size=encoder.size,
            preprocessing=Scaling(**preprocessing._asdict()),
            pooling=POOLING,
            int8=encoder.runtime.int8,
            **(encoder.spec.colours._asdict() if encoder.spec.colours else {}),
        )
        for encoder, preprocessing in zip(extractor.encoders, extractor.preprocessings, strict=True)
    ]


def restored(records: list[EncoderRecord], runtime: Runtime) -> Extractor:
    """The encoders as a head was fitted on them. Anything else under the same name is refused."""
    if max(record.pooling for record in records) > POOLING:
        raise TraitshotError("This model was made by a newer traitshot, which pools features differently. Upgrade.")
    runtime = replace(runtime, int8=runtime.int8 and records[0].int8)
    if records[0].pooling == 1:
        encoders, view = as_in_format_1(_found(records[0], runtime), [record.name for record in records[1:]])
        views = [view] * len(records)
    else:
        encoders = [_found(record, runtime) for record in records]
        views = [Preprocessing(**dict(own.preprocessing)) for own in records if own.preprocessing]
    for encoder, record in zip(encoders, records, strict=True):
        same_colours = not (record.mean and record.std) or encoder.spec.colours == Colours(record.mean, record.std)
        if encoder.spec.weights != record.weights or not same_colours:
            what = "weights" if same_colours else "mean and std"
            raise TraitshotError(
                f"The {what} of {record.name!r} here differ from those that the model was fitted on. "
                f"Restore those {what} and run `traitshot store --prune 0`, or fit again."
            )
    return Extractor(encoders, views)


def _found(record: EncoderRecord, runtime: Runtime) -> Encoder:
    """The recorded revision is fetched only if the name now leads to other weights."""
    encoder = encoder_named(record.name, runtime, record.size)
    if record.revision and encoder.spec.weights != record.weights:
        return encoder_named(record.name, runtime, record.size, record.revision)
    return encoder
