"""Snake convolution: a strip of taps that bends to follow a line (HFR-Mamba Eq. 4 and 5).

Along the strip a tap sits on a whole pixel, so bilinear sampling only blends the two neighbours
on either side of it. Each neighbour is the picture shifted by whole pixels. Weighting a few such
shifts is several times faster than `grid_sample`, and gives the same numbers.
"""

from typing import Any, Literal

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


def _shifted(padded: Tensor, margin: int, along: int, across: int, axis: Axis) -> Tensor:
    """A view of (b, h, w, c) in which each pixel shows its neighbour at this distance."""
    down, right = (across, along) if axis == "horizontal" else (along, across)
    height, width = (size - 2 * margin for size in padded.shape[1:3])
    return padded.narrow(1, margin + down, height).narrow(2, margin + right, width)


class _Sample(torch.autograd.Function):
    """x (b, h, w, c) and offsets (b, K, h, w) → what the taps see, (b, h, w, K, c).

    Autograd would keep a full-size copy for each shift; this works in place.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, offsets: Tensor, axis: Axis) -> Tensor:
        half, limit = offsets.shape[1] // 2, max(x.shape[1:3]) + 1
        extremes = torch.stack([offsets.amin((0, 2, 3)), offsets.amax((0, 2, 3))], dim=1)
        # For each tap, the whole shifts just before its offsets.
        floors = extremes.nan_to_num().clamp(-limit, limit).floor().int().tolist()
        reach = [range(low, high + 1) for low, high in floors]
        margin = max(half, *(max(-shifts.start, shifts.stop) for shifts in reach))
        padded = F.pad(x, (0, 0, *[margin] * 4))

        seen = x.new_empty(*x.shape[:3], len(reach), x.shape[3])
        seen[:, :, :, half] = x
        for tap, shifts in enumerate(reach):
            if tap == half:
                continue
            value = _shifted(padded, margin, tap - half, shifts.start, axis)
            for shift in shifts:  # slide towards the next neighbour as far as the offset says
                share = (offsets[:, tap, :, :, None] - shift).clamp_(0, 1).to(x.dtype)
                beyond = _shifted(padded, margin, tap - half, shift + 1, axis)
                value = torch.lerp(value, beyond, share, out=seen[:, :, :, tap])
        ctx.save_for_backward(padded, offsets)
        ctx.layout = reach, margin, axis
        return seen

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_seen: Tensor) -> tuple[Tensor, Tensor, None]:
        padded, offsets = ctx.saved_tensors
        reach, margin, axis = ctx.layout
        half, across = len(reach) // 2, 1 if axis == "horizontal" else 2
        grad_padded, grad_offsets = torch.zeros_like(padded), torch.zeros_like(offsets)
        grad_x = _shifted(grad_padded, margin, 0, 0, axis).copy_(grad_seen[:, :, :, half])
        slopes = padded.roll(-1, across).sub_(padded)
        for tap, shifts in enumerate(reach):
            if tap == half:
                continue
            grad = grad_seen[:, :, :, tap]
            for shift in (*shifts, shifts.stop):
                place = (margin, tap - half, shift, axis)
                distance = offsets[:, tap] - shift
                share = (1 - distance.abs()).relu_().to(grad.dtype)
                _shifted(grad_padded, *place).addcmul_(grad, share[..., None])
                if shift in shifts:
                    slope = torch.linalg.vecdot(grad, _shifted(slopes, *place))
                    grad_offsets[:, tap] += slope * (distance.floor() == 0)
        return grad_x, grad_offsets, None


def snake_conv2d(
    x: Tensor,
    offsets: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    axis: Axis = "horizontal",
) -> Tensor:
    """(b, inputs, h, w) → (b, outputs, h, w), with `weight` (outputs, inputs, K) for an odd K.

    The K taps lie one pixel apart along `axis`. `offsets` (b, K, h, w) moves all but the centre
    down (a horizontal snake) or right (a vertical one). Outside the picture a tap sees zero.
    """
    if axis not in ("horizontal", "vertical"):
        raise unknown("axis", axis, ["horizontal", "vertical"])
    taps = weight.shape[-1]
    if taps % 2 == 0 or offsets.shape != (len(x), taps, *x.shape[2:]):
        raise CracklibError(
            f"A snake needs an odd number of taps K and offsets (b, K, h, w), not K = {taps} and "
            f"{tuple(offsets.shape)} for an input {tuple(x.shape)}."
        )
    seen = _Sample.apply(x.permute(0, 2, 3, 1), offsets, axis)
    kernel = rearrange(weight, "outputs inputs k -> outputs (k inputs) 1 1")
    return F.conv2d(seen.flatten(3).permute(0, 3, 1, 2), kernel, bias)
