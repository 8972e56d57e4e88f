"""From files to features as open_clip's README does it: in fp32, or on a GPU in fp16 from a DataLoader."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import open_clip
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader


class Plain(NamedTuple):
    model: Any
    encode: Callable[[Tensor], Tensor]
    preprocess: Callable[[Image.Image], Tensor]

    @classmethod
    def named(cls, name: str) -> "Plain":
        """One of OpenAI's CLIP models, SigLIP 2, or a hub model."""
        if "/" not in name:
            architecture, tag = (name, "webli") if "SigLIP" in name else (f"{name}-quickgelu", "openai")
            model, _, preprocess = open_clip.create_model_and_transforms(architecture, pretrained=tag)
            return cls(model.eval(), model.encode_image, preprocess)
        import transformers

        hub, own = transformers.AutoModel.from_pretrained(name), transformers.AutoImageProcessor.from_pretrained(name)
        return cls(hub.eval(), lambda x: hub(x).pooler_output, lambda image: own(image).pixel_values[0])

    def features(self, paths: Sequence[Path], batch: int = 16, device: str = "cpu") -> Tensor:
        def collate(files: list[Path]) -> Tensor:
            return torch.stack([self.preprocess(Image.open(file).convert("RGB")) for file in files])

        on_gpu = device != "cpu"
        workers = (os.cpu_count() or 1) if on_gpu else 0
        loader: Any = DataLoader(paths, batch, collate_fn=collate, num_workers=workers, pin_memory=on_gpu)  # type: ignore[arg-type]
        self.model.to(device)
        with torch.inference_mode(), torch.autocast("cuda", enabled=on_gpu):
            features = torch.cat([self.encode(pixels.to(device)) for pixels in loader])
        return torch.nn.functional.normalize(features.float().cpu(), dim=-1)
