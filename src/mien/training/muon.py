"""The Muon optimiser (Jordan and others, 2024), which PyTorch has only for two-dimensional weights."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
# A quintic Newton-Schulz iteration with these coefficients brings all singular values near 1 in five rounds.
_QUINTIC, _ROUNDS = (3.4445, -4.7750, 2.0315), 5
_ADAM_RMS = 0.2  # Updates are scaled to AdamW's usual size, so that one learning rate serves both.


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each convolution's update replaced by the nearest orthogonal matrix."""

    def __init__(self, kernels: Iterable[Tensor], weight_decay: float, precision: torch.dtype) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})
        self.precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
                update = _orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1).to(self.precision))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.add_(
                    update.view(kernel.shape), alpha=-group["lr"] * _ADAM_RMS * max(update.shape) ** 0.5
                )


def _orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
