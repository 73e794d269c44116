"""Snake convolution: a strip of taps that bends to follow a line (HFR-Mamba Eq. 4 and 5)."""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

Axis = Literal["horizontal", "vertical"]


def snake_offsets(steps: Tensor) -> Tensor:
    """(b, K-1, h, w) sideways steps → (b, K, h, w) offsets, both from the first tap to the last.

    The centre stays put, and each other tap moves by the sum of the steps out to it.
    """
    before, after = steps.chunk(2, dim=1)
    centre = torch.zeros_like(steps[:, :1])
    return torch.cat([before.flip(1).cumsum(1).flip(1), centre, after.cumsum(1)], dim=1)


def snake_conv2d(
    x: Tensor,
    offsets: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    axis: Axis = "horizontal",
) -> Tensor:
    b, c, h, w = x.shape
    taps = offsets.shape[1]
    rows = torch.arange(h, device=x.device)[:, None, None]
    columns = torch.arange(w, device=x.device)[:, None]
    along = torch.arange(taps, device=x.device) - taps // 2
    offsets = offsets.permute(0, 2, 3, 1).float()
    lower = offsets.detach().floor()
    share = offsets - lower
    shares = torch.stack([1 - share, share], -1)
    across = torch.stack([lower, lower + 1], -1).long()
    dy, dx = (across, along[:, None]) if axis == "horizontal" else (along[:, None], across)
    r, q = rows[..., None] + dy, columns[..., None] + dx
    inside = (r >= 0) & (r < h) & (q >= 0) & (q < w)
    index = (r * w + q + torch.arange(b, device=x.device).view(b, 1, 1, 1, 1) * h * w) * inside
    table = x.permute(0, 2, 3, 1).reshape(-1, c).float()
    sampled = F.embedding_bag(
        index.view(-1, 2), table, per_sample_weights=(shares * inside).view(-1, 2), mode="sum"
    )
    return F.conv2d(
        sampled.view(b, h, w, -1).permute(0, 3, 1, 2),
        rearrange(weight, "o i k -> o (k i) 1 1"),
        bias,
    )
