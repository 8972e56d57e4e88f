"""The training loop: a warm-up and cosine decay, mixed precision, several processes, and resuming after a kill."""

import copy
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from traitshot.core.console import logger, progress
from traitshot.core.errors import TraitshotError, is_out_of_memory
from traitshot.core.store import key_of
from traitshot.core.tensors import run_key
from traitshot.training.checkpoint import Checkpoint, History
from traitshot.training.process_group import ProcessGroup
from traitshot.training.seeds import seeded


class Phase(nn.Module):
    """What is trained, with its data. Calling it on a batch gives the loss.

    It takes `steps` steps in each epoch, and the learning rate rises over the share `warm_up` of them all.
    """

    title: str
    epochs: int
    steps: int
    warm_up: float = 0.1

    def optimiser(self) -> torch.optim.Optimizer:
        raise NotImplementedError

    def batches(self, epoch: int, shared: torch.Generator) -> Iterable[Any]:
        """This process's batches of one epoch. Only `shared` gives the same numbers in every process."""
        raise NotImplementedError

    def identity(self) -> tuple[object, list[Tensor]]:
        """The settings and the data that decide the result."""
        raise NotImplementedError

    def validate(self) -> float | None:
        """The accuracy on validation data. Without any, the last epoch is kept."""
        return None


class Stepper:
    """Calling it on a batch takes one step of the optimiser, in the group's precision, and gives the loss."""

    def __init__(self, phase: Phase, group: ProcessGroup) -> None:
        self.runtime = runtime = group.runtime
        self.optimiser = phase.to(runtime.device).optimiser()
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.dtype == torch.float16)
        self.model = DistributedDataParallel(phase) if group.size > 1 else phase

    def __call__(self, batch: Any) -> Tensor:
        with self.runtime.autocast():
            loss = self.model(batch)
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss.detach()


def run_phase(phase: Phase, group: ProcessGroup, seed: int) -> History:
    """Train, and leave `phase` with the weights of the epoch that validated best.

    Each epoch has its own seed, so a run that is resumed ends with the same weights as one that is not.
    """
    settings, data = phase.identity()
    key = run_key((settings, seed, group.size, group.runtime.dtype), [*data, *phase.state_dict().values()])
    stepper = Stepper(phase, group)
    optimiser, run = stepper.optimiser, Checkpoint(key, phase, stepper.optimiser, stepper.scaler)
    peaks, total = [part["lr"] for part in optimiser.param_groups], phase.epochs * phase.steps
    if run.restore() and group.is_main_process:
        logger.info(f"{phase.title} resumes after epoch {len(run.history)} of {phase.epochs}.")

    with progress(phase.title, total - len(run.history) * phase.steps, "step") as bar:
        bar.disable = bar.disable or not group.is_main_process
        for epoch in range(len(run.history), phase.epochs):
            phase.train()
            losses = []
            with seeded(_seed_of(seed, epoch, group.rank), group.runtime.device), torch.enable_grad():
                batches = phase.batches(epoch, torch.Generator().manual_seed(_seed_of(seed, epoch)))
                for step, batch in enumerate(batches, epoch * phase.steps):
                    for part, peak in zip(optimiser.param_groups, peaks, strict=True):
                        part["lr"] = peak * rate_share(step, total, phase.warm_up)
                    losses.append(stepper(batch))
                    bar.update()
            if group.is_main_process:
                _close_epoch(phase, run, float(torch.stack(losses).mean()))
                bar.set_postfix(run.history[-1], refresh=False)
    if group.is_main_process:
        phase.load_state_dict(run.best or phase.state_dict())
        run.discard()
    if group.size > 1:
        DistributedDataParallel(phase)  # hands the main process's weights to the others
    phase.eval()
    return run.history


def rate_share(step: int, total: int, warm_up: float) -> float:
    """The share of the peak learning rate at a step."""
    return min(1, (step + 1) / max(1, warm_up * total)) * (1 + math.cos(math.pi * step / total)) / 2


@contextmanager
def within_memory(advice: str) -> Iterator[None]:
    """Unlike encoding, training cannot take smaller batches without changing its result."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise TraitshotError(f"The GPU has too little free memory to train. {advice}, or use device=cpu.") from None


def _close_epoch(phase: Phase, run: Checkpoint, loss: float) -> None:
    row = {"epoch": len(run.history) + 1, "loss": round(loss, 5)}
    if not math.isfinite(loss):
        raise TraitshotError(f"{phase.title} diverged in epoch {row['epoch']}. Lower its learning_rate.")
    with torch.no_grad():
        accuracy = phase.eval().validate()
    if accuracy is not None:
        row["accuracy"] = accuracy
        if all(accuracy >= earlier["accuracy"] for earlier in run.history):
            run.best = copy.deepcopy(phase.state_dict())
    run.history.append(row)
    run.save_if_due()


def _seed_of(*parts: int) -> int:
    return int(key_of(*parts)[:8], 16)
