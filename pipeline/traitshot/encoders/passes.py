"""An input as it is computed: one view's pass through one encoder."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features
from traitshot.core.store import key_of
from traitshot.data.decoders import earliest_decoder, is_plain
from traitshot.data.views import Preprocessing
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.inputs import VECTORS, Input, feature_name
from traitshot.encoders.runtime import Runtime


class Pass(NamedTuple):
    """`name` is the input's. The photo is decoded with sides of at least `detail` pixels."""

    name: str
    encoder: Encoder | None
    outputs: Sequence[str]
    preprocessing: Preprocessing
    detail: int = 0

    @classmethod
    def of(cls, name: str, declared: Input, settings: Settings) -> "Pass":
        size, sample_range = declared.view.size, None if settings.sample_range == "auto" else settings.sample_range
        encoder = encoder_named(declared.encoder, Runtime.of(settings), size) if declared.encoder else None
        if encoder:
            square, offered = encoder.spec.preprocessing, list(encoder.spec.shapes)
        elif size:
            square, offered = Preprocessing(size), ["pixels"]
        else:
            raise TraitshotError(f"The input {name!r} has no encoder, so its view needs a size.")
        optional = VECTORS if encoder and set(VECTORS) <= set(declared.outputs) else ()
        if lacking := [output for output in declared.outputs if output not in (*offered, *optional)]:
            raise TraitshotError(
                f"A method reads {lacking[0]!r}, and {declared.encoder or 'a view alone'} gives only "
                f"{', '.join(offered)}. Choose another encoder or method."
            )
        square = square.cropped(declared.view.crop or settings.crop)._replace(sample_range=sample_range)
        return cls(name, encoder, declared.outputs, square)

    @property
    def shapes(self) -> dict[str, list[int]]:
        """What is computed for one image. The vectors are stored together, so one brings the others."""
        if not self.encoder:
            return {"pixels": [self.preprocessing.size, self.preprocessing.size, 3]}
        spec = self.encoder.spec
        wanted = {*self.outputs, *(() if set(self.outputs).isdisjoint(spec.vectors) else spec.vectors)}
        return {output: shape for output, shape in spec.shapes.items() if output in wanted}

    def encode(self, pixels: Tensor) -> Features:
        """(images, size, size, 3) bytes -> the outputs in `shapes`."""
        return self.encoder.encode(pixels, list(self.shapes)) if self.encoder else {"pixels": pixels.half()}

    def named(self, outputs: Features) -> Features:
        """The declared outputs, as the features that a method knows them by."""
        return {feature_name(self.name, output): value for output, value in outputs.items() if output in self.outputs}

    def keys(self, content: bytes, digest: str, views: int) -> list[str]:
        """The store's key for each view of a file. It holds nothing that cannot affect this file. Pixels have none."""
        if not self.encoder:
            return []
        *square, decoder, sample_range = self.preprocessing
        seen = [*square, earliest_decoder(content, decoder), *(() if is_plain(content) else sample_range or ())]
        return [key_of(self.encoder.image_key, seen, self.detail, digest, view) for view in range(views)]
