"""Comparing a learner's tensor with the right one, and with the wrong ones that we can name."""

from collections.abc import Mapping

import torch
from torch import Tensor

from cracklib.course.exercises import Answer, Mistake, require, require_result


def noise(*shape: int, seed: int = 0) -> Tensor:
    """Normal random numbers that leave the notebook's own generator alone."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def noises(*shapes: tuple[int, ...]) -> list[Tensor]:
    return [noise(*shape, seed=seed) for seed, shape in enumerate(shapes)]


def ask(answer: Answer, *arguments: object) -> object:
    """Call an answer on copies, since it may work in place."""
    result = answer(*(x.clone() if isinstance(x, Tensor) else x for x in arguments))
    require_result(result)
    return result


def ask_for_two(answer: Answer, names: str, *arguments: object) -> tuple[object, object]:
    result = ask(answer, *arguments)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise Mistake(f"Return two things: {names}.")
    return result[0], result[1]


def expect(
    result: object,
    right: Tensor | float,
    slips: Mapping[str, Tensor | float],
    otherwise: str,
    atol: float = 1e-4,
) -> None:
    """Raise a `Mistake` unless `result` is `right`: with a slip's advice where it is that slip."""
    require_result(result)
    try:
        got = torch.as_tensor(result).detach().float()
    except (TypeError, ValueError, RuntimeError):
        got = None
    require(got is not None, f"Return one tensor, not a {type(result).__name__} of them.")
    assert got is not None

    def same(other: Tensor | float) -> bool:
        other = torch.as_tensor(other).float()
        return got.shape == other.shape and torch.allclose(got, other, 1e-4, atol)

    if same(right):
        return
    for advice, slip in slips.items():
        require(not same(slip), advice)
    shape = torch.as_tensor(right).shape
    require(
        got.shape == shape,
        f"Your result has the shape {tuple(got.shape)}, and should have {tuple(shape)}.",
    )
    require(False, otherwise)
