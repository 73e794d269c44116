"""Muon (Jordan et al., 2024): a step that moves a weight matrix equally in all its directions.

A gradient is mostly a few strong directions. Rare ones, such as those that hairlines ask for,
are learnt sooner if all get the same length.
"""

from collections import defaultdict
from typing import cast

import torch
from torch import Tensor

MOMENTUM = 0.9


def orthogonalised(matrices: Tensor) -> Tensor:
    """(n, rows, columns). Five Newton-Schulz steps bring every singular value close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x


def is_matrix(weight: Tensor) -> bool:
    """Does it mix channels? Depth-wise kernels, classifiers and the first layer hardly do."""
    is_2d_convolution = weight.ndim == 4
    return is_2d_convolution and min(weight.shape[:2]) >= 8


class Muon(torch.optim.AdamW):
    """Muon for the weight matrices, and AdamW for the rest. torch's own takes no convolution."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)  # these move together, in far fewer operations
            for weight in filter(is_matrix, group["params"]):
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                self._move(weights, group["lr"], group["weight_decay"])
        super().step()

    def _move(self, weights: list[Tensor], rate: float, decay: float) -> None:
        gradients, velocities = [], []
        for weight in weights:
            state = self.state[weight]
            if not state:
                state.update(step=torch.zeros(()), velocity=torch.zeros_like(weight))
            velocities.append(state["velocity"])
            gradients.append(cast(Tensor, weight.grad))
            weight.grad = None  # so that AdamW passes it over
        torch._foreach_lerp_(velocities, gradients, 1 - MOMENTUM)
        ahead = torch.stack(torch._foreach_lerp(gradients, velocities, MOMENTUM))  # Nesterov
        matrices = orthogonalised(ahead.flatten(2))
        size = 0.2 * max(matrices.shape[1:]) ** 0.5  # that of AdamW's steps: one rate serves both
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_sub_(weights, (rate * size * matrices).reshape(ahead.shape).unbind())
