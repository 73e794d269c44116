"""Lesson 10: the decoder, and counting a network's work."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.number_checks import as_number, require_count
from cracklib.course.exercises.tensor_checks import expect, noise

STRETCHED = "You stretch to the size, which slides the features. Enlarge by the factor, then cut."


def enlarge_level(level: Tensor, factor: int, size: tuple[int, int]) -> Tensor:
    enlarged = F.interpolate(level, scale_factor=factor, mode="bilinear")
    return enlarged[:, :, : size[0], : size[1]]


def _examine_enlarge(answer: Answer) -> str:
    for factor, (height, width) in ((2, (25, 9)), (4, (10, 16))):
        level = noise(2, 3, math.ceil(height / factor), math.ceil(width / factor))
        whole = F.interpolate(level, scale_factor=factor, mode="bilinear")
        slips = {
            STRETCHED: F.interpolate(level, (height, width), mode="bilinear"),
            'That repeats each token. Ask for mode="bilinear".': (
                F.interpolate(level, scale_factor=factor)[..., :height, :width]
            ),
            "Cut at the bottom and on the right: that is where the tokens hang over.": (
                whole[..., -height:, -width:]
            ),
            "The enlarging is right. Now cut the result to `size`.": whole,
        }
        right = enlarge_level(level, factor, (height, width))
        otherwise = "Enlarge bilinearly by `factor`, and leave align_corners at its default."
        expect(answer(level.clone(), factor, (height, width)), right, slips, otherwise)
    return "Right from 13 tokens to 25, and from 3 to 10."


def conv_multiply_adds(
    side: int, inputs: int, outputs: int, kernel: int, stride: int, groups: int
) -> int:
    values = outputs * (side // stride) ** 2
    return values * (inputs // groups) * kernel**2


def _examine_convolution(answer: Answer) -> str:
    for case in ((12, 3, 10, 5, 1, 1), (12, 3, 10, 5, 3, 1), (16, 24, 48, 3, 2, 8)):
        side, inputs, outputs, kernel, stride, groups = case
        right = conv_multiply_adds(*case)
        slips = {
            "Those are the weights. Each is used once at every output position.": (
                right // (side // stride) ** 2
            ),
            "A stride shrinks the output along both sides.": right * stride,
            "Count the output's positions, not the input's: mind the stride.": right * stride**2,
            "With groups, an output reads only inputs / groups channels.": right * groups,
            "The kernel has kernel × kernel taps.": right // kernel,
            "Twice too many. A multiplication and its addition count as one.": 2 * right,
        }
        words = f"side {side}, {inputs} → {outputs} channels, stride {stride} and groups = {groups}"
        require_count(answer(*case), right, slips, words)
    return "Right for a plain, a strided and a grouped convolution."


def break_even_side(side: int, rest: float, attention: float) -> float:
    return side * math.sqrt(rest / attention)  # rest · s² = attention · s⁴


def _examine_break_even(answer: Answer) -> str:
    for side, rest, attention in ((100, 18.0, 2.0), (512, 3e9, 40e9)):
        result, ratio = as_number(answer(side, rest, attention)), rest / attention
        slips = {
            "rest / attention is the factor for the pixels. The side takes its root.": side * ratio,
            "The ratio is upside down: cheap attention takes over later.": side / ratio**0.5,
            "The rest grows too, by s², while attention grows by s⁴.": side * ratio**0.25,
            "That is the factor s. Multiply the side by it.": ratio**0.5,
        }
        for advice, slip in slips.items():
            require(not math.isclose(result, slip, rel_tol=1e-4), advice)
        right = break_even_side(side, rest, attention)
        require(
            math.isclose(result, right, rel_tol=1e-4),
            f"For {side, rest, attention} you get {result:.2f}, not {right:.2f}.",
        )
    return "Right where attention is still the smaller part, and where it is already the larger."


def refine_and_fuse(levels: list[Tensor], score: Callable[[Tensor], Tensor]) -> Tensor:
    finest, *coarse = levels
    height, width = finest.shape[2:]
    alpha = score(finest).sigmoid()  # Eq. 24
    stack = [finest]
    for factor, level in zip((2, 4, 8), coarse, strict=True):
        enlarged = F.interpolate(level, scale_factor=factor, mode="bilinear")  # Eq. 25
        stack.append(alpha * enlarged[:, :, :height, :width])  # Eq. 26
    return torch.cat(stack, dim=1)


def _examine_fuse(answer: Answer) -> str:
    def score(level: Tensor) -> Tensor:
        return F.conv2d(level, noise(1, 3, 1, 1))

    for size in ((16, 8), (13, 21)):
        levels = [noise(2, 3, *(math.ceil(side / 2**i) for side in size)) for i in range(4)]
        finest, alpha = levels[0], score(levels[0]).sigmoid()
        coarse = [enlarge_level(levels[i], 2**i, size) for i in (1, 2, 3)]
        stretched = [F.interpolate(level, size, mode="bilinear") for level in levels[1:]]
        stacks = {
            "That is SegFormer's decoder. Multiply the coarse levels by α.": [finest, *coarse],
            "α needs its sigmoid.": [finest, *(score(finest) * x for x in coarse)],
            "The finest level is not multiplied by α.": [alpha * x for x in (finest, *coarse)],
            "Each level makes its own α, as Eq. 24 is printed. Make one, from the finest.": (
                [finest, *(score(x).sigmoid() * x for x in coarse)]
            ),
            "The finest level belongs in the stack too.": [alpha * x for x in coarse],
            STRETCHED: [finest, *(alpha * x for x in stretched)],
        }
        slips = {advice: torch.cat(stack, dim=1) for advice, stack in stacks.items()}
        result = answer([level.clone() for level in levels], score)
        otherwise = "Enlarge bilinearly, multiply by α, and stack with the finest level first."
        expect(result, refine_and_fuse(levels, score), slips, otherwise)
    return "Right on sides that halve evenly, and on sides that do not."


enlarge = Exercise(enlarge_level, _examine_enlarge)
convolution = Exercise(conv_multiply_adds, _examine_convolution)
break_even = Exercise(break_even_side, _examine_break_even)
fuse = Exercise(refine_and_fuse, _examine_fuse)
