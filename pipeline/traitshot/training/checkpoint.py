"""Where an unfinished training run stands. It lives in the store, because DVC deletes a stage's outputs."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

import safetensors.torch
import torch
from torch import nn

from traitshot.core.store import Store
from traitshot.core.tensors import State, from_tensor, snapshot, to_tensor, under

SECONDS_BETWEEN_SAVES = 30.0

History = list[dict[str, float]]
"""For each epoch: `epoch`, its mean `loss`, and its `accuracy` if the run validates."""


@dataclass
class Checkpoint:
    """A run's moving parts. `best` holds the weights of the epoch that validated best."""

    key: str
    model: nn.Module
    optimiser: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    history: History = field(default_factory=list)
    best: State = field(default_factory=dict)
    saved_at: float = field(default_factory=time.monotonic)

    def save_if_due(self) -> None:
        if time.monotonic() - self.saved_at < SECONDS_BETWEEN_SAVES:
            return
        state = snapshot(self.model.state_dict(), "model.") | snapshot(self.best, "best.")
        for number, moments in self.optimiser.state_dict()["state"].items():
            state |= snapshot(moments, f"optimiser.{number}.")
        state["progress"] = to_tensor([self.history, self.scaler.state_dict()])
        Store("checkpoints").put(self.key, safetensors.torch.save(state))
        self.saved_at = time.monotonic()

    def restore(self) -> bool:
        """Take up where a killed run with this key stopped, if there was one."""
        if not (stored := Store("checkpoints").get(self.key)):
            return False
        state = safetensors.torch.load(stored)
        self.model.load_state_dict(under("model.", state))
        parameters = [parameter for group in self.optimiser.param_groups for parameter in group["params"]]
        moments: dict[int, State] = defaultdict(dict)
        for name, value in under("optimiser.", state).items():
            number, _, kind = name.partition(".")
            like = parameters[int(number)]  # fused optimisers need a moment in its parameter's memory layout
            moments[int(number)][kind] = torch.empty_like(like).copy_(value) if value.ndim > 1 else value.clone()
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.history, scale = from_tensor(state["progress"])
        self.scaler.load_state_dict(scale)
        self.best = under("best.", state)
        return True

    def discard(self) -> None:
        Store("checkpoints").delete(self.key)
