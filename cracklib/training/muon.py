"""Muon (Jordan et al., 2024): a step that moves a weight matrix equally in all its directions.

A gradient is mostly a few strong directions. Rare ones, such as those that hairlines ask for,
are learnt sooner if all get the same length.
"""

import torch
from torch import Tensor

MOMENTUM = 0.9


def orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value close to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.addmm(x, polynomial, x, beta=3.4445)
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
            for weight in filter(is_matrix, group["params"]):
                if weight.grad is not None:
                    self._move(weight, weight.grad, group["lr"], group["weight_decay"])
                    weight.grad = None  # so that AdamW passes it over
        super().step()

    def _move(self, weight: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros(()), velocity=torch.zeros_like(weight))
        ahead = gradient.lerp(state["velocity"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)  # Nesterov
        matrix = orthogonalised(ahead.flatten(1))
        size = 0.2 * max(matrix.shape) ** 0.5  # as large as AdamW's steps, so one rate serves both
        weight.mul_(1 - rate * decay).sub_(matrix.reshape(weight.shape), alpha=rate * size)
