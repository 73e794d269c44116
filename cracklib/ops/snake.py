"""Snake convolution: a strip of taps that bends to follow a line (HFR-Mamba Eq. 4 and 5).

Along the strip a tap sits on a whole pixel, so bilinear sampling only blends the two neighbours
on either side of it. Each neighbour is the picture shifted by whole pixels. Weighting a few such
shifts is several times faster than `grid_sample`, and gives the same numbers.
"""

from typing import Any, Literal, NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor
from torch.autograd.function import once_differentiable

from cracklib.errors import CracklibError, unknown

Axis = Literal["horizontal", "vertical"]


def snake_offsets(steps: Tensor) -> Tensor:
    """(b, K-1, h, w) sideways steps → (b, K, h, w) offsets, both from the first tap to the last.

    The centre stays put, and each other tap moves by the sum of the steps out to it.
    """
    offsets, half = [torch.zeros_like(steps[:, 0])], steps.shape[1] // 2
    each = steps.unbind(1)
    for before, after in zip(each[:half][::-1], each[half:], strict=True):
        offsets = [offsets[0] + before, *offsets, offsets[-1] + after]
    return torch.stack(offsets, dim=1)


class _Shifts(NamedTuple):
    """Views of a padded (b, h, w, c) map, in which each pixel shows one of its neighbours."""

    height: int
    width: int
    margin: int
    axis: Axis

    def __call__(self, padded: Tensor, along: int, across: int) -> Tensor:
        down, right = (across, along) if self.axis == "horizontal" else (along, across)
        rows = padded.narrow(1, self.margin + down, self.height)
        return rows.narrow(2, self.margin + right, self.width)


class _Sample(torch.autograd.Function):
    """x (b, h, w, c) and offsets (b, K, h, w) → what the taps see, (b, h, w, K, c).

    Autograd would keep a full-size copy for each shift; this works in place.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, offsets: Tensor, axis: Axis, unit_steps: bool) -> Tensor:
        (b, h, w, c), half = x.shape, offsets.shape[1] // 2
        if unit_steps:
            floors = [(-abs(j), abs(j) - 1) for j in range(-half, half + 1)]
        else:
            extremes = torch.stack([offsets.amin((0, 2, 3)), offsets.amax((0, 2, 3))], dim=1)
            far = 1 + max(h, w)
            floors = extremes.nan_to_num().clamp(-far, far).floor().int().tolist()
        # For each tap that moves, the whole shifts that lie just before one of its offsets.
        reach = {tap: range(low, high + 1) for tap, (low, high) in enumerate(floors) if tap != half}
        margin = max([half, *(max(-shifts.start, shifts.stop) for shifts in reach.values())])
        padded, shifted = F.pad(x, (0, 0, *[margin] * 4)), _Shifts(h, w, margin, axis)

        seen = x.new_empty(b, h, w, len(floors), c)
        seen[:, :, :, half] = x
        for tap, shifts in reach.items():
            value = shifted(padded, tap - half, shifts.start)
            for shift in shifts:  # slide towards the next neighbour as far as the offset says
                share = (offsets[:, tap, :, :, None] - shift).clamp_(0, 1).to(x.dtype)
                beyond = shifted(padded, tap - half, shift + 1)
                value = torch.lerp(value, beyond, share, out=seen[:, :, :, tap])
        ctx.save_for_backward(padded, offsets)
        ctx.reach, ctx.shifted = reach, shifted
        return seen

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_seen: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (padded, offsets), shifted = ctx.saved_tensors, ctx.shifted
        half = offsets.shape[1] // 2
        grad_padded, grad_offsets = torch.zeros_like(padded), torch.zeros_like(offsets)
        grad_x = shifted(grad_padded, 0, 0).copy_(grad_seen[:, :, :, half])
        slopes = padded.diff(dim=1 if shifted.axis == "horizontal" else 2)
        scratch = grad_x.new_empty(grad_x.shape)
        for tap, shifts in ctx.reach.items():
            grad, offset = grad_seen[:, :, :, tap], offsets[:, tap, :, :, None]
            for shift in (*shifts, shifts.stop):
                share = (1 - (offset - shift).abs_()).relu_().to(grad.dtype)
                shifted(grad_padded, tap - half, shift).addcmul_(grad, share)
            # An offset's gradient is the slope between the two neighbours that it lies between.
            slope = shifted(slopes, tap - half, shifts.start)
            for shift in shifts[1:]:
                passed = (offset >= shift).to(grad.dtype)
                slope = torch.lerp(slope, shifted(slopes, tap - half, shift), passed, out=scratch)
            grad_offsets[:, tap] = torch.mul(grad, slope, out=scratch).sum(-1)
        return grad_x, grad_offsets, None, None


def snake_conv2d(
    x: Tensor,
    offsets: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    axis: Axis = "horizontal",
    unit_steps: bool = False,
) -> Tensor:
    """(b, inputs, h, w) → (b, outputs, h, w), with `weight` (outputs, inputs, K) for an odd K.

    The K taps lie one pixel apart along `axis`. `offsets` (b, K, h, w) moves all but the centre
    down (a horizontal snake) or right (a vertical one). Outside the picture a tap sees zero.
    `unit_steps` promises that tap ±j moves j pixels at most, which saves waiting for a GPU to say
    how far the offsets reach.
    """
    if axis not in ("horizontal", "vertical"):
        raise unknown("axis", axis, ["horizontal", "vertical"])
    taps = weight.shape[-1]
    if taps % 2 == 0 or offsets.shape != (len(x), taps, *x.shape[2:]):
        raise CracklibError(
            f"A snake needs an odd number of taps K and offsets (b, K, h, w), not K = {taps} and "
            f"{tuple(offsets.shape)} for an input {tuple(x.shape)}."
        )
    seen = _Sample.apply(x.permute(0, 2, 3, 1), offsets, axis, unit_steps)
    kernel = rearrange(weight, "outputs inputs k -> outputs (k inputs) 1 1")
    return F.conv2d(seen.flatten(3).permute(0, 3, 1, 2), kernel, bias)
