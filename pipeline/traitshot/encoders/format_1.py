"""Extra encoders as release 0.1.0 ran them, for its models."""

from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.data.views import Preprocessing
from traitshot.encoders.encoder import Encoder

if TYPE_CHECKING:
    from traitshot.encoders.libraries.pretrained import Pretrained


class FormerExtra(Encoder):
    """It came from transformers and saw the backbone's `size`, and token 0 stood for any transformer's image."""

    def load(self) -> "Pretrained":
        from traitshot.encoders.libraries.hub import hub_model, hub_processor, preprocessing_of
        from traitshot.encoders.libraries.pretrained import Pretrained, Reading, fingerprint

        assert self.size
        (model, _), (own, colours) = hub_model(self.name), preprocessing_of(self.name, hub_processor(self.name))
        fixed = "dino" not in model.config.model_type and hasattr(model.config, "patch_size")
        size = own.size if hasattr(model, "timm_model") else model.config.image_size if fixed else self.size
        image = Reading(partial(_read, size), model)
        return Pretrained(fingerprint(model), None, image, Preprocessing(self.size), colours)

    def _identity(self) -> list[Any]:
        return [*super()._identity(), "format 1"]


former_extra = lru_cache(maxsize=4)(FormerExtra)


def _read(size: int, model: Any, images: Tensor) -> Features:
    from traitshot.encoders.libraries.pretrained import numbered

    if size != images.shape[-1]:
        images = F.interpolate(images, size, mode="bicubic")
    output = model(pixel_values=images, output_hidden_states=True)
    last, states = output.last_hidden_state, output.hidden_states
    if last.ndim == 4:
        return {"embedding": last.mean((2, 3)), **numbered(states)}
    return {"embedding": last[:, 0], **numbered([state[:, 1:] for state in states[1:]])}
