"""Comparing a learner's tensor with the right one, and with the wrong ones that we can name."""

from collections.abc import Mapping

import torch
from torch import Tensor

from cracklib.course.exercises import require


def noise(*shape: int, seed: int = 0) -> Tensor:
    """Normal random numbers that leave the notebook's own generator alone."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def expect(
    result: object, right: Tensor, slips: Mapping[str, Tensor], otherwise: str, atol: float = 1e-4
) -> None:
    """Raise a `Mistake` unless `result` is `right`: with a slip's advice where it is that slip."""
    require(result is not None, "Your function returns None. Is a `return` missing?")
    try:
        got = torch.as_tensor(result).detach().float()
    except (TypeError, ValueError, RuntimeError):
        got = None
    require(got is not None, f"Return one tensor, not a {type(result).__name__} of them.")
    assert got is not None

    def same(other: Tensor) -> bool:
        return got.shape == other.shape and torch.allclose(got, other.float(), 0, atol)

    if same(right):
        return
    for advice, slip in slips.items():
        require(not same(slip), advice)
    require(
        got.shape == right.shape,
        f"Your result has the shape {tuple(got.shape)}, and should have {tuple(right.shape)}.",
    )
    require(False, otherwise)
