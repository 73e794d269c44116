"""Multi-head self-attention over the pixels of a feature map."""

import torch.nn.functional as F
from torch import Tensor, nn

from cracklib.blocks.layers import Probe, pointwise
from cracklib.ops import to_picture, to_sequences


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
        height, width = x.shape[2:]
        regions = x
        if self.key_grid is not None:
            grid = (min(height, self.key_grid), min(width, self.key_grid))
            regions = F.adaptive_avg_pool2d(x, grid)
        maps = self.queries(self.query(x)), self.keys(self.key(regions)), self.value(regions)
        # (b, heads, l, head width). Torch's fused attention needs that last axis dense.
        q, k, v = (to_sequences(m, self.heads).mT.contiguous() for m in maps)
        return self.out_proj(to_picture(F.scaled_dot_product_attention(q, k, v).mT, height, width))
