"""Extra encoders: image-only models from the Hugging Face hub, such as DINOv2."""

from typing import Any

import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.core.errors import TraitshotError
from traitshot.encoders.tower import Features, Tower, pool_blocks, pool_stages
from traitshot.encoders.weights import fingerprint, loading


class HubTower(Tower):
    """Any vision transformer or convolutional network that `transformers.AutoModel` loads."""

    def __init__(self, model: Any, processor: Any) -> None:
        timm = getattr(processor, "data_config", None)
        super().__init__(*((timm["mean"], timm["std"]) if timm else (processor.image_mean, processor.image_std)))
        self.model = model
        # DINOv2 and convolutional networks take any size. Other transformers need the one they learned.
        fixed = "dino" not in model.config.model_type and hasattr(model.config, "patch_size")
        self.size = timm["input_size"][-1] if timm else model.config.image_size if fixed else None

    @property
    def trunk(self) -> nn.Module:
        return getattr(self.model, "encoder", nn.Identity())

    def features(self, images: Tensor) -> Features:
        if self.size not in (None, images.shape[-1]):
            images = F.interpolate(images, self.size, mode="bicubic")
        output = self.model(pixel_values=images.contiguous(), output_hidden_states=True)
        last, states = output.last_hidden_state, output.hidden_states
        if last.ndim == 4:
            return {"embedding": last.mean((2, 3)), **pool_stages(states)}
        return {"embedding": last[:, 0], **pool_blocks(states[1:])}


def load_hub_model(name: str) -> tuple[HubTower, str]:
    """The tower and its weights' fingerprint. Neither pickles nor a repository's own code are run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with loading(name):
        model = transformers.AutoModel.from_pretrained(
            name, dtype="float32", use_safetensors=True, trust_remote_code=False
        )
        if model.main_input_name != "pixel_values":
            raise TraitshotError(f"extra_encoders: {name!r} is not an image-only model.")
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    model.eval().requires_grad_(False)
    return HubTower(model, processor), fingerprint(model)
