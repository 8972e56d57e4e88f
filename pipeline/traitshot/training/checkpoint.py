"""Where an unfinished training run stands. It lives in the store, because DVC deletes a stage's outputs."""

import time

import safetensors.torch
import torch
from torch import Tensor

from traitshot.core.store import Store
from traitshot.core.tensors import from_tensor, snapshot, to_tensor

SECONDS_BETWEEN_SAVES = 10.0


class Checkpoint:
    """Keeps some tensors, the random generator and each finished epoch's loss."""

    def __init__(self, key: str, tensors: list[Tensor]) -> None:
        self.key, self.store, self.saved_at = key, Store("checkpoints"), time.monotonic()
        self.tensors = {str(number): tensor for number, tensor in enumerate(tensors)}

    def save_if_due(self, losses: list[float]) -> None:
        if time.monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES:
            state = snapshot(self.tensors) | {"random": torch.get_rng_state(), "losses": to_tensor(losses)}
            self.store.put(self.key, safetensors.torch.save(state))
            self.saved_at = time.monotonic()

    def restore(self) -> list[float]:
        """Take up where a killed run with this key stopped. Returns its losses, or none if there was no such run."""
        if (entry := self.store.get(self.key)) is None:
            return []
        state = safetensors.torch.load(entry)
        for name, tensor in self.tensors.items():
            tensor.detach().copy_(state[name])
        torch.set_rng_state(state["random"])
        return from_tensor(state["losses"])

    def discard(self) -> None:
        self.store.delete(self.key)
