"""Earlier stages' tensors, as the objects that training and evaluation take."""

import torch
from safetensors.torch import load_file
from torch import Tensor

from stages.ecer.files import file_of, read_part
from traitshot.data.support import Support
from traitshot.encoders.shards import read_shards


def read_images(part: str) -> Support:
    labels = torch.tensor(read_part(part, "images")["label"].factorize()[0])
    shards = list(read_shards(file_of(part, "inputs")))
    return Support({name: torch.cat([shard[name] for shard in shards]) for name in sorted(shards[0])}, labels)


def read_semantics(part: str) -> Tensor:
    return load_file(file_of(part, "semantics.safetensors"))["semantics"]
