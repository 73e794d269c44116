"""Lesson 04: the attention inside a scan, how far it reaches, and whether Δ tells."""

import torch
import torch.nn.functional as F
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise
from cracklib.course.exercises.tensor_checks import ask, expect, noises


def _one_channel(length: int) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """x, Δ, A, B and C, with three states."""
    x, delta, A, B, C = noises((length,), (length,), (3,), (3, length), (3, length))
    return x, 0.3 * F.softplus(delta), -A.exp(), B, C


def elapsed_between(delta: Tensor) -> Tensor:
    steps = delta[:, None].expand(-1, len(delta))  # row k holds Δ[k] in every column
    return steps.tril(-1).cumsum(0)  # column j adds up the rows below j


def _examine_elapsed(answer: Answer) -> str:
    for length in (6, 2):
        delta = _one_channel(length)[1]
        right = elapsed_between(delta)
        slips = {
            "Your matrix is transposed. The row is the query i, the column the source j.": right.T,
            "Set everything above the diagonal to zero.": right - right.T,
            "Leave Δ[j] out. Token j is written after its own step's decay.": (
                (right + delta).tril()
            ),
            "You are one step early: add Δ[j+1] to Δ[i], not Δ[j] to Δ[i−1].": (
                elapsed_between(delta.roll(1))
            ),
        }
        advice = "Entry [2, 0] should be Δ[1] + Δ[2], and the diagonal should be zero."
        expect(ask(answer, delta), right, slips, advice)
    return "Every pair of tokens gets the time that passes between them."


def last_attention_row(delta: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
    later = torch.cat([delta[1:], delta.new_zeros(1)])  # Δ[j+1], and nothing after the last
    elapsed = later.flip(0).cumsum(0).flip(0)
    return (C[:, -1:] * torch.exp(A[:, None] * elapsed) * B).sum(0) * delta


def _examine_row(answer: Answer) -> str:
    _, delta, A, B, C = _one_channel(7)
    right = last_attention_row(delta, A, B, C)
    survival = torch.exp(A[:, None] * elapsed_between(delta)[-1])
    slips = {
        "The factor Δ[j] is missing: a token writes Δ·B, not B.": right / delta,
        "C belongs to the query. Use its last column for every j.": (
            (C * survival * B).sum(0) * delta
        ),
        "Leave Δ[j] out of the elapsed time. The last token has not faded at all.": (
            last_attention_row(delta, A, B * torch.exp(A[:, None] * delta), C)
        ),
        "Your row is backwards. Flip the running sum back again.": right.flip(0),
    }
    advice = "Multiply C[n, −1], exp(A[n]·elapsed[j]), B[n, j] and Δ[j], and sum over n only."
    expect(ask(answer, delta, A, B, C), right, slips, advice)

    _, delta, A, B, C = _one_channel(500)
    delta[:-10] *= 20_000  # a large total, as a long sequence has
    advice = (
        "Right on a short sequence, but not once the Δs add up to a large number. Sum backwards "
        "from the query, instead of subtracting two running sums."
    )
    right = last_attention_row(delta, A, B, C)
    expect(torch.as_tensor(ask(answer, delta, A, B, C))[-10:], right[-10:], {}, advice)
    return "The row is right, and stays precise after a long past."


def reach_of_map(alpha: Tensor, row: int, column: int) -> Tensor:
    height, width = alpha.shape
    down, across = torch.arange(height)[:, None] - row, torch.arange(width) - column
    distance = (down**2 + across**2).sqrt()
    return (alpha.abs() * distance).sum() / alpha.abs().sum()


def _examine_reach(answer: Answer) -> str:
    for shape, row, column in (((5, 7), 1, 4), ((6, 4), 5, 0)):
        (alpha,) = noises(shape)
        right, weight = reach_of_map(alpha, row, column), alpha.abs()
        down, across = torch.arange(shape[0])[:, None] - row, torch.arange(shape[1]) - column
        slips = {
            "Positive and negative weights cancel in your sums. Use |α|.": (
                (alpha * (down**2 + across**2).sqrt()).sum() / alpha.sum()
            ),
            "Divide by the sum of |α|. Unlike softmax weights, it is not 1.": right * weight.sum(),
            "Row and column are swapped.": reach_of_map(alpha, column, row),
            "Measure in a straight line, not along the rows and columns.": (
                (weight * (down.abs() + across.abs())).sum() / weight.sum()
            ),
        }
        advice = f"Expected {right:.3f} tokens: the sum of |α|·distance over the sum of |α|."
        expect(ask(answer, alpha, row, column), right, slips, advice)
    return "Right on two signed maps."


def share_truly_global(delta: Tensor, reach: Tensor) -> Tensor:
    half = len(delta) // 2
    called_global, far_sighted = delta.topk(half).indices, reach.topk(half).indices
    return torch.isin(called_global, far_sighted).float().mean()


def _examine_share(answer: Answer) -> str:
    delta = torch.tensor([0.9, 0.01, 0.2, 0.03, 0.1, 0.05, 0.02, 0.08])
    for reaches in ([3.0, 90, 8, 20, 15, 12, 5, 4], [50.0, 2, 9, 30, 7, 3, 1, 8]):
        reach = torch.tensor(reaches)
        right = share_truly_global(delta, reach)
        slips = {
            "One half is upside down. Take the largest Δ and the longest reach.": 1 - right,
            "That is a count. Divide by the number of channels in a half.": right * 4,
            "Divide by the number of channels in a half, not by all of them.": right / 2,
        }
        advice = f"Expected {right:.2f}. Cut each list into halves by rank, not at its mean."
        expect(ask(answer, delta, reach), right, slips, advice)
    return "Right where Δ is a good guide, and where it is a bad one."


def attend_within(
    x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, window: int
) -> Tensor:
    survival = torch.exp(A[:, None, None] * elapsed_between(delta))  # (N, i, j)
    alpha = (C[:, :, None] * survival * B[:, None, :]).sum(0) * delta
    return alpha.tril().triu(1 - window) @ x + D * x


def _examine_window(answer: Answer) -> str:
    x, delta, A, B, C = _one_channel(8)
    D = torch.tensor(0.7)
    given = x, delta, A, B, C, D
    for window in (100, 3, 1):
        right = attend_within(*given, window)
        future = (C.T @ B * delta).triu(1) @ x
        slips = {
            "Add the shortcut D·x, which is not part of α.": right - D * x,
            "Tokens attend to later ones. exp(0) is 1, so clear α above the diagonal.": (
                right + future
            ),
            "The window has no effect. Clear α where i − j ≥ window.": attend_within(*given, 100),
            "Your window is one token too long. It includes the query itself.": (
                attend_within(*given, window + 1)
            ),
        }
        advice = f"With window = {window}, y is off. It is α @ x + D·x, with the query as α's row."
        expect(ask(answer, *given, window), right, slips, advice)
    return "It equals the scan, and a window cuts off the right tokens."


elapsed = Exercise(elapsed_between, _examine_elapsed)
last_row = Exercise(last_attention_row, _examine_row)
reach = Exercise(reach_of_map, _examine_reach)
truly_global = Exercise(share_truly_global, _examine_share)
within = Exercise(attend_within, _examine_window)
