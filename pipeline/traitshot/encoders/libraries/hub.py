"""Extra encoders: image-only models from the Hugging Face hub, such as DINOv2."""

from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features
from traitshot.data.views import Preprocessing
from traitshot.encoders.libraries.folding import Matrix, layer, patch_embedding, scaled_queries
from traitshot.encoders.libraries.weights import fingerprint, pretrained
from traitshot.encoders.towers.assembly import assemble
from traitshot.encoders.towers.base import Tower, pool_blocks, pool_stages
from traitshot.encoders.towers.transformer import Shape
from traitshot.encoders.towers.vit import ViTTower


class WrappedHubModel(Tower):
    """Any other vision transformer or convolutional network that `transformers.AutoModel` loads."""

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


def load_hub_model(name: str) -> tuple[Tower, str, Preprocessing]:
    """The tower and its weights' fingerprint. Neither pickles nor a repository's own code are run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely: dict[str, Any] = {"dtype": "float32", "use_safetensors": True, "trust_remote_code": False}
    load = partial(transformers.AutoModel.from_pretrained, name, output_loading_info=True, **safely)
    model, loaded = pretrained(name, load)
    if model.main_input_name != "pixel_values":
        raise TraitshotError(f"extra_encoders: {name!r} is not an image-only model.")
    processor = pretrained(name, lambda: transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False))
    model.eval().requires_grad_(False)
    for key in loaded["missing_keys"]:  # such as a classifier's unused pooler, which would upset the fingerprint
        model.state_dict()[key].zero_()
    config = model.config
    usual = config.model_type == "dinov2" and config.hidden_act == "gelu" and not config.use_swiglu_ffn
    tower = (_dinov2_tower if usual and config.qkv_bias else WrappedHubModel)(model, processor)
    return tower, fingerprint(model), Preprocessing(getattr(tower, "size", None) or 224)


def _dinov2_tower(model: Any, processor: Any) -> Tower:
    config, embeddings, blocks = model.config, model.embeddings, model.encoder.layer
    heads, positions = config.num_attention_heads, embeddings.position_embeddings[0]
    state = {
        "token": embeddings.cls_token + positions[0],
        "positions": positions[1:],
        **patch_embedding(embeddings.patch_embeddings.projection),
        **layer("last_norm", model.layernorm),
    }
    for number, block in enumerate(blocks):
        name, attention = f"blocks.{number}", block.attention
        parts = (attention.q_proj, attention.k_proj, attention.v_proj)
        qkv = Matrix(torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts]))
        state |= {
            **layer(f"{name}.norm1", block.norm1),
            **scaled_queries(f"{name}.qkv", qkv, heads),
            **layer(f"{name}.mix", attention.o_proj, block.layer_scale1.lambda1),
            **layer(f"{name}.norm2", block.norm2),
            **layer(f"{name}.widen", block.mlp.fc1),
            **layer(f"{name}.narrow", block.mlp.fc2, block.layer_scale2.lambda1),
        }
    shape = Shape(len(blocks), config.hidden_size, blocks[0].mlp.fc1.out_features, heads, "gelu", config.layer_norm_eps)
    options = {"shape": shape, "patch": config.patch_size, "grid": config.image_size // config.patch_size}
    return assemble(ViTTower, options | {"mean": processor.image_mean, "std": processor.image_std}, state)
