"""What a saved model records of its inputs, so that it sees a photo in the same way in every release."""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from traitshot.core.errors import TraitshotError
from traitshot.data.views import Preprocessing
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.format_1 import former_extra
from traitshot.encoders.passes import Pass
from traitshot.encoders.pooling import POOLING
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.towers import Colours


class Scaling(BaseModel):
    """The fields of Preprocessing, under their names."""

    size: int
    interpolation: Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
    resize_mode: Literal["shortest", "squash"]
    crop_pct: float
    decoder: Literal[1, 3, 4]
    sample_range: tuple[int, int] | None = None


class EncoderRecord(BaseModel):
    """An encoder, and any `input` that reads its `outputs`. An input of pixels alone has no encoder's `name`.

    The defaults are those of format 1, which recorded only the name and the weights' fingerprint.
    """

    input: str = ""
    outputs: list[str] = []
    name: str = ""
    weights: str = ""
    revision: str | None = None
    size: int | None = None
    preprocessing: Scaling | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    pooling: int = 1
    int8: bool = False


def record_of(encoder: Encoder) -> EncoderRecord:
    spec = encoder.spec
    return EncoderRecord(
        name=encoder.name,
        weights=spec.weights,
        revision=spec.revision,
        size=encoder.size,
        pooling=POOLING,
        int8=encoder.runtime.int8,
        **spec.colours._asdict(),
    )


def restored_encoder(record: EncoderRecord, runtime: Runtime) -> Encoder:
    """As a head was fitted on it. The recorded revision is fetched only if the name now leads to other weights."""
    if record.pooling > POOLING:
        raise TraitshotError("This model was made by a newer traitshot, which pools features differently. Upgrade.")
    runtime = replace(runtime, int8=runtime.int8 and record.int8)
    encoder = encoder_named(record.name, runtime, record.size)
    if record.revision and encoder.spec.weights != record.weights:
        encoder = encoder_named(record.name, runtime, record.size, record.revision)
    return _checked(encoder, record)


def records_of(extractor: Extractor) -> list[EncoderRecord]:
    records = [record_of(own.encoder) if own.encoder else EncoderRecord() for own in extractor.passes]
    for record, own in zip(records, extractor.passes, strict=True):
        record.input, record.outputs = own.name, [output for output in own.shapes if output in own.outputs]
        record.preprocessing = Scaling(**own.preprocessing._asdict())
    return records


def restored(records: list[EncoderRecord], runtime: Runtime, carried: Encoder | None = None) -> Extractor:
    """A backbone that the model `carried` with it is not looked for by its name."""
    backbone, passes = carried or restored_encoder(records[0], runtime), list[Pass]()
    for record in records:
        if record.preprocessing:
            view = Preprocessing(**dict(record.preprocessing))
            encoder = backbone if not passes else restored_encoder(record, runtime) if record.name else None
        else:  # in format 1, all saw the backbone's view through decoder 1
            view, encoder = backbone.spec.preprocessing._replace(decoder=1), None if passes else backbone
            if passes and record.name:
                encoder = _checked(former_extra(record.name, backbone.runtime, view.size), record)
        passes.append(Pass(record.input, encoder, record.outputs, view))
    return Extractor(passes)


def _checked(encoder: Encoder, record: EncoderRecord) -> Encoder:
    same_colours = not (record.mean and record.std) or encoder.spec.colours == Colours(record.mean, record.std)
    if encoder.spec.weights != record.weights or not same_colours:
        what = "weights" if same_colours else "mean and std"
        raise TraitshotError(
            f"The {what} of {record.name!r} here differ from those that the model was fitted on. "
            f"Restore those {what} and run `traitshot store --prune 0`, or fit again."
        )
    return encoder
