"""Lesson 09: directions, their histograms, and the gated convolution that they steer."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.number_checks import as_number, require_count
from cracklib.course.exercises.tensor_checks import expect, noise

Layer = Callable[[Tensor], Tensor]


def mean_orientation(angles: Tensor) -> Tensor:
    doubled = 2 * angles
    return torch.atan2(doubled.sin().mean(), doubled.cos().mean()) / 2 % math.pi


def _examine_orientation(answer: Answer) -> str:
    for degrees in ([5.0, 25.0, 172.0], [20.0, 30.0, 70.0], [2.0, 150.0, 165.0, 171.0]):
        angles = torch.tensor(degrees).deg2rad()
        result, right = as_number(answer(angles.clone())), float(mean_orientation(angles))
        slips: dict[str, float | Tensor] = {
            "That is the plain mean, which puts 1° and 179° far apart.": angles.mean(),
            "Double the angles first, or 0 and π lie on opposite sides of the circle.": (
                torch.atan2(angles.sin().mean(), angles.cos().mean())
            ),
            "You doubled the angles. Halve the result.": 2 * right,
            "The direction is right, but negative. End with % math.pi.": right - math.pi,
        }
        for advice, slip in slips.items():
            require(abs(result - float(slip)) > 1e-4, advice)
        require(
            abs(result - right) < 1e-4,
            f"For {degrees} degrees you get {result:.3f} radians, not {right:.3f}. Is the sine "
            "the first argument of atan2, and do you halve before you take the remainder?",
        )
    return "Right on three sets of angles, two of them on both sides of 0°."


def magnitude_histogram(dx: Tensor, dy: Tensor, bins: int) -> Tensor:
    angles = torch.atan2(dy, dx) % math.pi
    index = (angles * bins / math.pi).long() % bins  # rounding can give exactly π
    totals = torch.bincount(index.flatten(), torch.hypot(dx, dy).flatten(), minlength=bins)
    return totals / totals.sum()


def _examine_magnitudes(answer: Answer) -> str:
    for bins, (dx, dy) in ((4, noise(2, 5, 6)), (36, noise(2, 2, 3))):
        right, length = magnitude_histogram(dx, dy, bins), torch.hypot(dx, dy)
        slips = {
            "Every token has an equal vote. Weight it by the length of its gradient.": (
                magnitude_histogram(dx / length, dy / length, bins)
            ),
            "Your weights are squared lengths. Take the root.": (
                magnitude_histogram(dx * length, dy * length, bins)
            ),
            "The absolute value merges mirror images. Take the angle modulo π.": (
                magnitude_histogram(dx, dy.abs(), bins)
            ),
            "atan2 takes dy first, then dx.": magnitude_histogram(dy, dx, bins),
            "Those are the totals. Divide by their sum.": right * length.sum(),
        }
        otherwise = "Bin k runs from k·π/bins up to (k + 1)·π/bins. Round down, and add up weights."
        expect(answer(dx.clone(), dy.clone(), bins), right, slips, otherwise)
    return "Right with 4 bins, and with 36 of which most are empty."


def edge_conv_weights(channels: int, k: int) -> int:
    half = channels // 2
    return channels * half + 2 * half * half * k + channels * 9


def _examine_weights(answer: Answer) -> str:
    for channels, k in ((32, 3), (20, 7)):
        right, half = edge_conv_weights(channels, k), channels // 2
        slips = {
            "There are two strips, a horizontal and a vertical one.": right - half * half * k,
            "The last layer is depth-wise: one 3×3 kernel for each channel.": (
                right + 9 * channels * (channels - 1)
            ),
            "A strip has k taps, not k × k.": right + 2 * half * half * k * (k - 1),
            "You left out the 1×1 convolution that halves the channels.": right - channels * half,
            "Leave out the biases.": right + 3 * half + channels,
        }
        require_count(answer(channels, k), right, slips, f"{channels} channels and k = {k}")
    return f"Ours has {answer(32, 3):,.0f} weights, where a plain 3×3 has {9 * 32**2:,}."


def direction_gated_conv(
    x: Tensor, embed: Layer, gate: Layer, value: Layer, blend: Layer
) -> Tensor:
    views = rearrange(x, "b c (i h) (j w) -> (b i j) c h w", i=2, j=2)
    gated = gate(views + embed(views)).sigmoid() * value(views)  # Eq. 22 and 23
    return blend(x + rearrange(gated, "(b i j) c h w -> b c (i h) (j w)", i=2, j=2))


def _examine_degconv(answer: Answer) -> str:
    def embed(views: Tensor) -> Tensor:
        return views.amax((2, 3), keepdim=True)

    def conv(kernel: Tensor) -> Layer:
        return lambda x: F.conv2d(x, kernel / 5, padding=1)

    x, (gate, value, blend) = noise(2, 4, 6, 10), map(conv, noise(3, 4, 4, 3, 3))
    right = direction_gated_conv(x, embed, gate, value, blend)
    slips = {
        "The gate never sees ε. Add it to the views first.": (
            direction_gated_conv(x, torch.zeros_like, gate, value, blend)
        ),
        "Only the gate sees ε. The value is computed from the plain views.": (
            direction_gated_conv(x, embed, gate, lambda v: value(v + embed(v)), blend)
        ),
        "Add the input x to the joined views before you blend.": right - blend(x),
        "The input is added before the blend, not after it.": right - blend(x) + x,
        "The blend is missing.": direction_gated_conv(x, embed, gate, value, lambda y: y),
        "You treat the map as one view. Cut it into four.": (
            blend(x + gate(x + embed(x)).sigmoid() * value(x))
        ),
    }
    otherwise = "Does the gate pass a sigmoid, and does each view return to its own corner?"
    expect(answer(x.clone(), embed, gate, value, blend), right, slips, otherwise)
    return "Right on a batch of two oblong maps."


orientation = Exercise(mean_orientation, _examine_orientation)
magnitudes = Exercise(magnitude_histogram, _examine_magnitudes)
weights = Exercise(edge_conv_weights, _examine_weights)
degconv = Exercise(direction_gated_conv, _examine_degconv)
