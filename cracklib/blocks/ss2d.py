"""SS2D, Mamba for pictures: one scan in each of four directions. Both networks build on it."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from cracklib.blocks.layers import BatchNorm, ChannelNorm, depthwise, feed_forward, pointwise
from cracklib.blocks.mamba import initial_scan_parameters
from cracklib.ops import ScanInputs, run_scan, scan_orders, sum_directions, to_sequences


class Selection(nn.Module):
    """Each pixel chooses its own Δ, B and C, once for each direction (MixerCSeg Eq. 5).

    (b, d, h, w) → ScanInputs. All sequences stay row by row; `order` tells the scan how to walk.

    The scan's output is cubic in x. At first Δ hardly varies, and later the output can grow
    without bound. `norm`, which is in neither paper, gives Δ, B and C a steady size, and starts Δ
    larger and more varied.
    """

    def __init__(self, channels: int, state_size: int, rank: int, norm: bool = False) -> None:
        super().__init__()
        self.sizes = [4 * rank, 4 * state_size, 4 * state_size]
        self.x_proj = pointwise(channels, sum(self.sizes), bias=False)
        self.norm = ChannelNorm(sum(self.sizes)) if norm else nn.Identity()
        self.delta_proj = nn.Conv2d(4 * rank, 4 * channels, 1, groups=4, bias=False)
        # Mamba's own start remembers up to a thousand tokens, which is many rows of a crop.
        start = initial_scan_parameters((4, channels), state_size, 1.0 if norm else 0.1)
        self.A_log, self.D, self.delta_bias = start
        if norm:  # a Δ that starts nearly constant stays so, in runs as short as ours
            self.delta_proj.weight.data *= 2

    def forward(self, x: Tensor) -> ScanInputs:
        low_rank, B, C = self.norm(self.x_proj(x)).split(self.sizes, dim=1)
        return ScanInputs(
            u=to_sequences(x).expand(-1, 4, -1, -1),
            delta=to_sequences(self.delta_proj(low_rank), 4),
            A=-self.A_log.exp(),
            B=to_sequences(B, 4),
            C=to_sequences(C, 4),
            D=self.D,
            delta_bias=self.delta_bias,
            order=scan_orders(x.shape[2], x.shape[3], x.device),
        )


class Scan(nn.Module):
    """ScanInputs → y (b, 4, d, l), row by row. A module, so that it can be watched or replaced."""

    def forward(self, inputs: ScanInputs) -> Tensor:
        return run_scan(inputs)[0]


class SS2D(nn.Module):
    """(b, width, h, w) → the same shape (MixerCSeg Eq. 1 to 3, with a depth-wise 3×3 as Conv1D)."""

    def __init__(
        self,
        width: int,
        state_size: int = 16,
        expand: int = 2,
        selection_norm: bool = False,
        input_norm: bool = False,
    ) -> None:
        super().__init__()
        self.inner = inner = width * expand
        self.in_proj = pointwise(width, inner, bias=False)
        self.gate_proj = pointwise(width, inner, bias=False)
        self.conv = depthwise(inner)
        # In neither paper. A constant part in X piles up in the state, and can drown all else.
        self.input_norm = BatchNorm(inner, affine=False) if input_norm else nn.Identity()
        self.selection = Selection(inner, state_size, math.ceil(width / 16), selection_norm)
        self.scan: nn.Module = Scan()
        self.norm = ChannelNorm(inner)
        self.out_proj = pointwise(inner, width, bias=False)

    def prepare(self, x: Tensor) -> Tensor:
        """X of Eq. 1, (b, inner, h, w). HF-SS2D mixes the wavelet branch in here."""
        return self.input_norm(F.silu(self.conv(self.in_proj(x))))

    def merge(self, y: Tensor, inputs: ScanInputs, height: int, width: int) -> Tensor:
        """(b, 4, inner, l) → (b, inner, h, w). TransMixer splits the channels here."""
        return sum_directions(y, height, width)

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        inputs = self.selection(self.prepare(x, *context))
        y = self.merge(self.scan(inputs), inputs, *x.shape[2:])
        return self.out_proj(self.norm(y) * F.silu(self.gate_proj(x)))


class ResidualBlock(nn.Module):
    """A mixer across pixels, then a feed-forward network across channels, each added to x.

    Around SS2D this is VMamba's VSS block, around HF-SS2D it is RVSS, and around self-attention
    it is a Transformer block.
    """

    def __init__(self, width: int, mixer: nn.Module, mlp_expand: int) -> None:
        super().__init__()
        self.mixer_norm = ChannelNorm(width)
        self.mixer = mixer
        self.mlp_norm = ChannelNorm(width)
        self.mlp = feed_forward(width, mlp_expand)

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        x = x + self.mixer(self.mixer_norm(x), *context)
        return x + self.mlp(self.mlp_norm(x))
