"""Muon (Jordan et al., 2024): momentum, with every direction of a layer given an equal step.

torch's own takes no convolutions, and always works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
# Five rounds of this odd polynomial take any singular value above 0.003 to near 1.
POLYNOMIAL, ROUNDS = (3.4445, -4.775, 2.0315), 5
# The usual size of an AdamW step, so that one learning rate serves both.
STEP_RMS = 0.2


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], bfloat16: bool) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": 0.0})
        self.precision = torch.bfloat16 if bfloat16 else torch.float32

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                state, gradient = self.state[weight], weight.grad.flatten(1)
                momentum = state.setdefault("momentum", torch.zeros_like(gradient))
                momentum.lerp_(gradient, 1 - MOMENTUM)
                direction = _orthogonal(gradient.lerp(momentum, MOMENTUM).to(self.precision))
                size = group["lr"] * STEP_RMS * max(direction.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.reshape(weight.shape), alpha=size)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix
