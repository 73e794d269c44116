"""Lesson 07: sizes, shrunken labels, the loss, and the whole network."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cracklib.course.exercises import Answer, Exercise, require, require_result
from cracklib.course.exercises.tensor_checks import expect, noise
from cracklib.models.hfr_mamba import HFRMamba, HFRMambaConfig


def stage_sides(side: int) -> list[int]:
    sides = []
    for _ in range(5):
        side = (side + 1) // 2
        sides.append(side)
    return sides[1:]


def _examine_sides(answer: Answer) -> str:
    for side in (400, 128, 100, 33, 1):
        right = torch.tensor(stage_sides(side))
        slips = {
            "You round down. A padded convolution keeps the odd last row: 25 becomes 13.": (
                side // torch.tensor([4, 8, 16, 32])
            ),
            "The stem halves twice, so stage 1 is a quarter of the side.": torch.tensor(
                stage_sides(2 * side)
            ),
        }
        expect(answer(side), right, slips, f"A side of {side} should give {right.tolist()}.")
    return "Right for even and odd sides, down to one pixel."


def shrink_label(masks: Tensor, factor: int) -> Tensor:
    return F.avg_pool2d(masks, factor, ceil_mode=True)


def _examine_shrink(answer: Answer) -> str:
    for shape, factor in (((16, 24), 4), ((25, 19), 8)):
        masks = (noise(2, 1, *shape) > 0.5).float()
        height, width = shape
        padded = F.pad(masks, (0, -width % factor, 0, -height % factor))
        slips = {
            "Picking pixels drops thin cracks. Average.": masks[..., ::factor, ::factor],
            "The maximum makes cracks fat. Average.": F.max_pool2d(masks, factor),
            "The partial blocks at the edges are missing.": F.avg_pool2d(masks, factor),
            "A partial block should average its own pixels, and no padding.": F.avg_pool2d(
                padded, factor
            ),
        }
        right = shrink_label(masks, factor)
        expect(answer(masks, factor), right, slips, "Each value is its block's share of crack.")
    return "Right on whole blocks and on partial ones."


def hfr_total_loss(outputs: list[Tensor], masks: Tensor, weight: float) -> Tensor:
    p = outputs[0].sigmoid()
    dice = 1 - (2 * (p * masks).sum() + 1) / (p.square().sum() + masks.square().sum() + 1)
    sides = [
        F.binary_cross_entropy_with_logits(logits, shrink_label(masks, factor))
        for logits, factor in zip(outputs[1:], (4, 8, 16), strict=True)
    ]
    return dice + weight * sum(sides)


@torch.enable_grad()
def _examine_loss(answer: Answer) -> str:
    masks = (noise(2, 1, 32, 48, seed=9) > 1).float()
    outputs = [noise(2, 1, 32 // k, 48 // k, seed=k).requires_grad_() for k in (1, 4, 8, 16)]
    p = outputs[0].sigmoid()
    plain = 1 - (2 * (p * masks).sum() + 1) / (p.sum() + masks.sum() + 1)
    for weight in (0.4, 2.0):
        right, dice = hfr_total_loss(outputs, masks, weight), hfr_total_loss(outputs, masks, 0)
        slips = {
            "Eq. 10 squares the probabilities below the line.": right - dice + plain,
            "Add the three side losses. You took their mean.": dice + (right - dice) / 3,
            "λ must weigh the side losses.": hfr_total_loss(outputs, masks, 1),
            "In Eq. 9 the final output gets Dice alone, and no cross-entropy.": (
                right + weight * F.binary_cross_entropy_with_logits(outputs[0], masks)
            ),
        }
        otherwise = f"The loss should be {right:.4f}. Are all four outputs treated as logits?"
        loss = answer(outputs, masks, weight)
        expect(loss, right, slips, otherwise)
        require(
            getattr(loss, "requires_grad", False)
            and all(g is not None for g in torch.autograd.grad(loss, outputs, allow_unused=True)),
            "The value is right, but no gradient reaches one of the outputs. Avoid .item().",
        )
    return "Right for two values of λ, with a gradient for all four outputs."


def hfr_forward(network: Any, x: Tensor) -> Tensor:
    highs, size, features = network.wavelet_branch(x), x.shape[2:], []
    for i in range(4):
        x = network.downsampling[i](x)
        for block in network.stages[i]:
            x = block(x, highs[i])
        features.append(x)
    for i in (2, 1, 0):
        x = network.decoder.stages[i](x, network.decoder.skips[i](features[i]))
    return network.decoder.head(x, size)


@torch.no_grad()
def _examine_forward(answer: Answer) -> str:
    config = HFRMambaConfig(widths=(8, 8, 8, 8), depths=(1, 2, 1, 1), state_size=8, expand=1)
    network, x = HFRMamba(config).eval(), noise(2, 3, 40, 52)
    called: set[nn.Module] = set()
    advice: dict[nn.Module, str] = {}
    for name, module in network.named_modules():
        if name.startswith("decoder.skips.") and name.count(".") == 2:
            advice[module] = "A skip connection misses its SPA."
        if name.startswith("stages.") and name.count(".") == 2:
            advice[module] = "An RVSS block is left out. A stage may have several."
        module.register_forward_hook(lambda module, *_: called.add(module))
    for seed, weight in enumerate(network.parameters()):  # so that every part moves the result
        weight.copy_(0.3 * noise(*weight.shape, seed=seed))
    result = answer(network, x)
    require_result(result)
    for module, words in advice.items():
        require(module in called, words)
    right = network.segment(x)[0]
    network.wavelet_branch = None
    slips = {
        "The blocks never get the wavelet branch's maps.": network.segment(x)[0],
        "Return the logits, with no sigmoid.": right.sigmoid(),
    }
    otherwise = "All parts run, but the wiring differs. SPA's result goes only to the decoder."
    expect(result, right, slips, otherwise, atol=1e-3 * float(right.std()))
    return "The same logits as the package, on a picture whose stages have odd sides."


sides = Exercise(stage_sides, _examine_sides)
shrink = Exercise(shrink_label, _examine_shrink)
loss = Exercise(hfr_total_loss, _examine_loss)
forward = Exercise(hfr_forward, _examine_forward)
