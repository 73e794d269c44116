"""Multi-head self-attention over the pixels of a feature map."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cracklib.blocks.layers import Probe, pointwise
from cracklib.ops import to_picture, to_sequences


def _averaging_matrix(size: int, grid: int, like: Tensor) -> Tensor:
    """(regions, size): row i averages the pixels that the i-th of the equal regions touches."""
    regions = cast(int, torch.sym_min(size, grid))  # `min`, in a form that a compiler can follow
    region = torch.arange(regions, device=like.device)[:, None]
    pixel = torch.arange(size, device=like.device)
    ends_after_start = (pixel + 1) * regions > region * size
    starts_before_end = pixel * regions < (region + 1) * size
    touched = (ends_after_start & starts_before_end).to(like.dtype)
    return touched / touched.sum(1, keepdim=True)


def average_regions(x: Tensor, grid: int) -> Tensor:
    """(b, c, h, w) → the means of at most grid × grid regions, as `adaptive_avg_pool2d` gives.

    On Apple's GPUs, that function refuses a side which the grid does not divide.
    """
    b, c, h, w = x.shape
    if h % grid == 0 and w % grid == 0:
        return F.avg_pool2d(x, (h // grid, w // grid))
    down, across = _averaging_matrix(h, grid, x), _averaging_matrix(w, grid, x)
    rows = down.expand(b, -1, -1) @ x.permute(0, 2, 3, 1).reshape(b, h, w * c)
    regions = across @ rows.unflatten(2, (w, c))
    return regions.permute(0, 3, 1, 2)


class SelfAttention(nn.Module):
    """(b, channels, h, w) → the same shape.

    Every pixel attends to every pixel, at a cost that grows with (h·w)². With `key_grid`, it
    attends to at most key_grid² averaged regions instead, and the cost is linear.
    """

    def __init__(
        self, channels: int, heads: int, key_grid: int | None = None, inner: int | None = None
    ) -> None:
        super().__init__()
        inner = inner or channels
        self.heads, self.key_grid = heads, key_grid
        self.query = pointwise(channels, inner)
        self.key = pointwise(channels, inner, bias=False)  # a bias would cancel in the softmax
        self.value = pointwise(channels, inner)
        self.out_proj = pointwise(inner, channels)
        self.queries, self.keys = Probe(), Probe()  # as maps: (b, heads · head width, h, w)

    def forward(self, x: Tensor) -> Tensor:
        regions = x if self.key_grid is None else average_regions(x, self.key_grid)
        q = self._by_head(self.queries(self.query(x)))
        k = self._by_head(self.keys(self.key(regions)))
        v = self._by_head(self.value(regions))
        y = F.scaled_dot_product_attention(q, k, v)  # softmax(q·kᵀ / √(head width)) · v
        return self.out_proj(to_picture(y.mT, *x.shape[2:]))

    def _by_head(self, x: Tensor) -> Tensor:
        """A map → (b, heads, l, head width). Torch's fused attention needs that last axis dense."""
        return to_sequences(x, self.heads).mT.contiguous()
