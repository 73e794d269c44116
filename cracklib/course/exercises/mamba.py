"""Lesson 02: a fading memory, its time step, a causal convolution and one step of the scan."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.tensor_checks import ask, ask_for_two, expect, noises


def steps_to_halve(keep: float) -> float:
    return math.log(0.5) / math.log(keep)


def _examine_half_life(answer: Answer) -> str:
    for keep in (0.9, 0.5, 0.2, 0.999):
        right = steps_to_halve(keep)
        slips = {
            "That is the time to fall to about 1/e. We want the time to fall to 1/2.": (
                1 / (1 - keep)
            ),
            "That is the time to fall to 1/e. We want the time to fall to 1/2.": (
                -1 / math.log(keep)
            ),
            "Your fraction is upside down: keeping more should take more steps.": 1 / right,
            "The sign is wrong. The logarithm of a number below 1 is negative.": -right,
            "Do not round up: the answer need not be a whole number.": math.ceil(right),
            "Do not round down: the answer need not be a whole number.": math.floor(right),
        }
        advice = f"With keep = {keep} it takes {right:.2f} steps. Solve keep ** steps = 0.5."
        expect(ask(answer, keep), right, slips, advice)
    return "Right for memories of less than one step and of hundreds."


def exact_tank_step(delta: Tensor, A: float, B: float) -> tuple[Tensor, Tensor]:
    keep = torch.exp(delta * A)
    return keep, (keep - 1) / A * B


def _examine_tank(answer: Answer) -> str:
    delta = torch.tensor([0.05, 0.3, 1.0, 4.0])
    for A, B in ((-2.0, 3.0), (-0.5, -0.7)):
        keep, write = ask_for_two(answer, "keep and write", delta, A, B)
        right_keep, right_write = exact_tank_step(delta, A, B)
        keep_slips = {
            "1 + ΔA is Euler's straight line. The exact share is an exponential.": 1 + delta * A,
            "A is already negative, so it needs no minus sign.": 1 / right_keep,
            "Return keep first and write second.": right_write,
        }
        expect(keep, right_keep, keep_slips, "keep should be exp(ΔA).")
        write_slips = {
            "ΔB is Mamba's shortcut. Some of what flows in leaks out again.": delta * B,
            "write has the wrong sign. The level settles at −Bx/A.": -right_write,
            "That is right only if the level settles at x. It settles at −Bx/A.": 1 - right_keep,
            "B is missing from write.": right_write / B,
        }
        advice = "keep is right. For write, take the share 1 − keep of the way to −B/A."
        expect(write, right_write, write_slips, advice)
    return "Exact for short and long steps."


def causal_by_shifting(x: Tensor, weight: Tensor) -> Tensor:
    length, width = x.shape[-1], weight.shape[-1]
    padded = F.pad(x, (width - 1, 0))
    y = torch.zeros_like(x)
    for tap in range(width):
        y = y + weight[:, tap, None] * padded[:, tap : tap + length]
    return y


def _examine_causal(answer: Answer) -> str:
    for length, width in ((9, 4), (6, 3), (2, 4)):
        x, weight = noises((5, length), (5, width))
        result, later = torch.as_tensor(ask(answer, x, weight)), x.clone()
        later[:, -1] += 1
        require(result.shape == x.shape, f"Return one output for each token, {tuple(x.shape)}.")
        require(
            torch.allclose(result[:, :-1], torch.as_tensor(ask(answer, later, weight))[:, :-1]),
            "Changing the last token changed an earlier output, so you read the future. Put all "
            "the zeros on the left, and let nothing wrap round.",
        )
        slips = {
            "Your taps are reversed. The last weight belongs to the current token.": (
                causal_by_shifting(x, weight.flip(1))
            ),
            "You are one step late. The last weight belongs to the current token.": (
                causal_by_shifting(F.pad(x, (1, -1)), weight)
            ),
        }
        advice = "It is causal, but the sums are off. Each channel has its own row of weights."
        expect(result, causal_by_shifting(x, weight), slips, advice)
    return "Right for two widths, and for a sequence shorter than the kernel."


def scan_one_token(
    h: Tensor, x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor
) -> tuple[Tensor, Tensor]:
    h = torch.exp(delta[:, None] * A) * h + (delta * x)[:, None] * B
    return h, h @ C + D * x


def _examine_token(answer: Answer) -> str:
    for d, n in ((5, 3), (4, 4)):
        h, x, delta, A, B, C, D = noises((d, n), (d,), (d,), (d, n), (n,), (n,), (d,))
        delta, A = F.softplus(delta), -A.exp()
        state, y = ask_for_two(answer, "the new h, and y", h, x, delta, A, B, C, D)
        right_state, right_y = scan_one_token(h, x, delta, A, B, C, D)
        kept, written = torch.exp(delta[:, None] * A) * h, (delta * x)[:, None] * B
        state_slips = {
            "Δ is missing from what you write: it is Δ·B·x.": kept + x[:, None] * B,
            "Δ is missing from what you keep: it is exp(ΔA).": A.exp() * h + written,
            "The exponential is missing: keep exp(ΔA) of h.": delta[:, None] * A * h + written,
            "delta has already been through the softplus.": (
                scan_one_token(h, x, F.softplus(delta), A, B, C, D)[0]
            ),
        }
        advice = "The new state is off. Δ and x go down the d rows of h, and B along its n columns."
        expect(state, right_state, state_slips, advice)
        y_slips = {
            "The state is right. Add the shortcut D·x to y.": right_y - D * x,
            "You read the old state. Update h first, then read it.": h @ C + D * x,
        }
        expect(y, right_y, y_slips, "The state is right. y is h·C, summed over n, plus D·x.")
    return "The new state and the output are both right."


half_life = Exercise(steps_to_halve, _examine_half_life)
tank = Exercise(exact_tank_step, _examine_tank)
causal = Exercise(causal_by_shifting, _examine_causal)
one_token = Exercise(scan_one_token, _examine_token)
