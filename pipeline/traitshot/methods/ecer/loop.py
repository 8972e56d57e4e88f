"""The training loop of both phases: mixed precision, several processes, and resuming after a kill."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from traitshot.core.console import logger, progress
from traitshot.core.errors import TraitshotError
from traitshot.core.store import key_of
from traitshot.core.tensors import run_key, snapshot
from traitshot.methods.ecer.checkpoints import Checkpoint, History
from traitshot.training.memory import within_memory
from traitshot.training.process_group import ProcessGroup
from traitshot.training.seeds import seeded

WARM_UP = 0.1


class Phase(nn.Module):
    """What is trained, with its data. Calling it on a batch gives the loss."""

    title: str
    epochs: int
    steps: int

    def optimiser(self) -> torch.optim.Optimizer:
        raise NotImplementedError

    def batches(self, shared: torch.Generator) -> Iterator[Any]:
        """This process's batches of one epoch. Only `shared` gives the same numbers in every process."""
        raise NotImplementedError

    def validate(self) -> float:
        """The accuracy on the validation classes."""
        raise NotImplementedError

    def identity(self) -> tuple[object, list[Tensor]]:
        """The settings and the data that decide the result."""
        raise NotImplementedError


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


@within_memory("Lower ecer.pretrain.batch_size or ecer.finetune.ways")
def run_phase(phase: Phase, group: ProcessGroup, seed: int) -> History:
    """Train, and leave `phase` with the weights of the epoch that validated best.

    Each epoch has its own seed, so a run that is resumed ends with the same weights as one that is not.
    """
    settings, data = phase.identity()
    key = run_key((settings, seed, group.size, group.runtime.dtype), [*data, *phase.state_dict().values()])
    stepper = Stepper(phase, group)
    optimiser, run = stepper.optimiser, Checkpoint(key, phase, stepper.optimiser, stepper.scaler)
    if run.restore() and group.is_main_process:
        logger.info(f"{phase.title} resumes after epoch {len(run.history)} of {phase.epochs}.")
    peaks, total = [part["lr"] for part in optimiser.param_groups], phase.epochs * phase.steps

    with progress(phase.title, total - len(run.history) * phase.steps, "step") as bar:
        bar.disable = not group.is_main_process
        for epoch in range(len(run.history), phase.epochs):
            phase.train()
            losses = []
            with seeded(own := _seed_of(seed, epoch, group.rank)), torch.enable_grad():
                torch.cuda.manual_seed(own)
                batches = phase.batches(torch.Generator().manual_seed(_seed_of(seed, epoch)))
                for step, batch in enumerate(batches, epoch * phase.steps):
                    for part, peak in zip(optimiser.param_groups, peaks, strict=True):
                        part["lr"] = peak * one_cycle(step, total)
                    losses.append(stepper(batch))
                    bar.update()
            if group.is_main_process:
                _close_epoch(phase, run, float(torch.stack(losses).mean()))
                bar.set_postfix(validation=run.history[-1]["accuracy"], refresh=False)
    if group.is_main_process:
        phase.load_state_dict(run.best)
        run.discard()
    if group.size > 1:
        DistributedDataParallel(phase)  # hands the leader's weights to the others
    phase.eval()
    return run.history


def one_cycle(step: int, total: int) -> float:
    """The share of the peak learning rate: a straight rise, then a straight fall to zero."""
    return min((step + 1) / math.ceil(WARM_UP * total), (total - step) / ((1 - WARM_UP) * total), 1)


def _close_epoch(phase: Phase, run: Checkpoint, loss: float) -> None:
    epoch = len(run.history) + 1
    if not math.isfinite(loss):
        raise TraitshotError(f"{phase.title} diverged in epoch {epoch}. Lower its learning_rate.")
    with torch.no_grad():
        accuracy = phase.eval().validate()
    if all(accuracy >= earlier["accuracy"] for earlier in run.history):
        run.best = snapshot(phase.state_dict())
    run.history.append({"epoch": epoch, "loss": round(loss, 4), "accuracy": accuracy})
    run.save()


def _seed_of(*parts: int) -> int:
    return int(key_of(*parts)[:8], 16)
