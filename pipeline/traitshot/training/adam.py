"""Adam on torch's own kernel. `torch.optim`'s classes would first import the compiler, which takes seconds."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """With a `decay`, this is AdamW."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        decay: float = 0,
    ) -> None:
        self.parameters, self.betas, self.eps, self.decay = list(parameters), betas, eps, decay
        self.means, self.squares = ([torch.zeros_like(own) for own in self.parameters] for _ in range(2))
        self.steps = [own.new_zeros(()) for own in self.parameters]

    @property
    def state(self) -> list[Tensor]:
        """Every tensor that a step changes."""
        return [*self.parameters, *self.means, *self.squares, *self.steps]

    @torch.no_grad()
    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradients = [own.contiguous() for own in torch.autograd.grad(loss, self.parameters)]
        adam(
            self.parameters,
            gradients,
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=learning_rate,
            weight_decay=self.decay,
            eps=self.eps,
            maximize=False,
        )
