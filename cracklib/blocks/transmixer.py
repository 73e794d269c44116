"""TransMixer (MixerCSeg Eq. 11 to 16): Δ sorts the scan's channels into global and local ones."""

from typing import Literal

import torch
from torch import Tensor, nn

from cracklib.blocks.attention import SelfAttention
from cracklib.blocks.layers import ChannelNorm, Probe, make_norm, pointwise
from cracklib.blocks.ss2d import SS2D
from cracklib.ops import ScanInputs, sum_directions, to_picture, to_sequences
from cracklib.options import Count, Fraction, Options


class TransMixerOptions(Options):
    selection_norm: bool = False
    """Normalise the scan's Δ, B and C, so that it trains at the full rate and becomes selective."""
    input_norm: bool = False
    """Put a BatchNorm before the scan, so that each channel of its input has mean 0."""
    gamma: Fraction = 0.5
    """γ, the share of channels that are global."""
    split_rule: Literal["top", "bottom", "random"] = "top"
    """Global channels have the largest Δ (the paper's claim), the smallest, or are a fixed draw."""
    ranking: Literal["picture", "sample", "token"] = "picture"
    """Rank by each picture's mean Δ, by its mean at a sample of pixels, or at every token."""
    routing: Literal["gather", "mask"] = "gather"
    """Pack each set into a narrow tensor (Eq. 15), or zero the other set. When two channels swap
    ranks, packing moves their neighbours onto other weights; masking does not."""
    merge_first: bool = False
    """Add the four directions before the split, leaving a quarter of the channels."""
    global_branch: bool = True
    local_branch: bool = True
    branch_residual: bool = False
    """Add each branch's result to its normalised channels, where Eq. 16 replaces them."""
    heads: Count = 8
    key_grid: Count | None = None
    """Attend to key_grid² averaged regions instead of every token."""
    local_pool: Literal["max", "average"] = "max"
    local_norm: Literal["group", "channel"] = "group"


class GlobalAttention(SelfAttention):
    """The global branch. The scan's output has no bound: without a norm, the softmax blows up."""

    def __init__(self, channels: int, inner: int, options: TransMixerOptions) -> None:
        super().__init__(channels, options.heads, options.key_grid, inner)
        self.norm = ChannelNorm(channels)

    def forward(self, y: Tensor) -> Tensor:
        return super().forward(self.norm(y))


class LocalRefinement(nn.Module):
    """Eq. 11 to 13: a gate from each pixel's neighbourhood. The last 1×1 is the released code's."""

    def __init__(self, channels: int, options: TransMixerOptions) -> None:
        super().__init__()
        self.norm = make_norm(options.local_norm, channels)
        self.pool = (nn.MaxPool2d if options.local_pool == "max" else nn.AvgPool2d)(3, 1, 1)
        self.gate = nn.Sequential(pointwise(channels, 1), nn.Sigmoid())
        self.out_proj = pointwise(channels, channels)

    def forward(self, y: Tensor) -> Tensor:
        y = self.norm(y)
        return self.out_proj(self.gate(self.pool(y)) * y)


class ChannelSplit(nn.Module):
    """Eq. 14: Δ (b, c, h, w) → True for the global channels, (b, c, 1, 1) or (b, c, h, w)."""

    draw: Tensor

    def __init__(self, channels: int, count: int, options: TransMixerOptions) -> None:
        super().__init__()
        self.count, self.rule, self.ranking = count, options.split_rule, options.ranking
        if self.rule == "random":
            # From its own generator, so that one seed gives all three rules the same weights.
            generator = torch.Generator().manual_seed(torch.initial_seed())
            self.register_buffer("draw", torch.randperm(channels, generator=generator))

    def forward(self, delta: Tensor) -> Tensor:
        if self.rule == "random":
            return (self.draw < self.count).view(1, -1, 1, 1).expand(len(delta), -1, -1, -1)
        score = delta if self.ranking == "token" else delta.mean((2, 3), keepdim=True)
        chosen = score.topk(self.count, dim=1, largest=self.rule == "top").indices
        return torch.zeros_like(score, dtype=torch.bool).scatter(1, chosen, True)


class Gathering:
    """Eq. 15: each set of channels is packed into a narrow tensor, in channel order."""

    def __init__(self, widths: list[int]) -> None:
        self.widths = widths

    def take_apart(self, y: Tensor, is_global: Tensor) -> tuple[Tensor, ...]:
        return _take_channels(y, _global_first(is_global)).split(self.widths, dim=1)

    def put_together(self, y_global: Tensor, y_local: Tensor, is_global: Tensor) -> Tensor:
        packed = torch.cat([y_global, y_local], dim=1)
        return _take_channels(packed, _global_first(is_global).argsort(dim=1))


class Masking:
    """The course's variant: each branch gets all the channels, with the other set's at zero."""

    def __init__(self, channels: int) -> None:
        self.widths = [channels, channels]

    def take_apart(self, y: Tensor, is_global: Tensor) -> tuple[Tensor, ...]:
        y_global = y * is_global.to(y.dtype)
        return y_global, y - y_global

    def put_together(self, y_global: Tensor, y_local: Tensor, is_global: Tensor) -> Tensor:
        mask = is_global.to(y_global.dtype)
        return torch.addcmul(y_global * mask, y_local, 1 - mask)


def _global_first(is_global: Tensor) -> Tensor:
    """The channels' numbers: the global ones in rising order, then the local ones."""
    channels = is_global.shape[1]
    numbers = torch.arange(channels, device=is_global.device).view(-1, 1, 1)
    return torch.where(is_global, numbers, numbers + channels).argsort(dim=1)


def _take_channels(x: Tensor, index: Tensor) -> Tensor:
    return x.movedim(1, -1).gather(-1, index.expand_as(x).movedim(1, -1)).movedim(-1, 1)


class TransMixer(SS2D):
    """SS2D whose global channels then pass self-attention, and whose local ones a refinement."""

    def __init__(
        self,
        width: int,
        state_size: int = 16,
        expand: int = 2,
        options: TransMixerOptions | None = None,
    ) -> None:
        options = options or TransMixerOptions()
        super().__init__(width, state_size, expand, options.selection_norm, options.input_norm)
        self.options = options
        channels, heads = self.inner * (1 if options.merge_first else 4), options.heads
        # A multiple of the heads, with at least one channel left on each side.
        count = heads * max(
            1, min(round(options.gamma * channels / heads), (channels - 1) // heads)
        )
        self.sizes = [count, channels - count]
        self.routing = Gathering(self.sizes) if options.routing == "gather" else Masking(channels)
        global_width, local_width = self.routing.widths

        # Beside a residual, a growing y would drown what the branches add.
        self.norm_before = (
            ChannelNorm(channels, elementwise_affine=False)
            if options.branch_residual
            else nn.Identity()
        )
        self.delta = Probe()
        self.split = ChannelSplit(channels, count, options)
        self.attention: nn.Module | None = None
        self.refinement: nn.Module | None = None
        if options.global_branch:
            self.attention = GlobalAttention(global_width, count, options)
        if options.local_branch:
            self.refinement = LocalRefinement(local_width, options)

    def merge(self, y: Tensor, inputs: ScanInputs, height: int, width: int) -> Tensor:
        delta = self._step_sizes(inputs, height, width)
        if self.options.merge_first:  # the course's variant, on a quarter of the channels
            return self.mix(sum_directions(y, height, width), delta.unflatten(1, (4, -1)).mean(1))
        y = self.mix(to_picture(y, height, width), delta)
        return sum_directions(to_sequences(y, 4), height, width)

    @torch.no_grad()
    def _step_sizes(self, inputs: ScanInputs, height: int, width: int) -> Tensor:
        """Δ as a map (b, 4 · inner, h, w). A sample is every fourth row and column of it."""
        if self.options.ranking == "sample":
            sample = to_picture(inputs.delta, height, width)[:, :, ::4, ::4]
            inputs = inputs._replace(delta=to_sequences(sample, 4))
            height, width = sample.shape[2:]
        return to_picture(inputs.step_sizes(), height, width)

    def mix(self, y: Tensor, delta: Tensor) -> Tensor:
        """The scan's output (b, c, h, w), and its Δ or a sample of it → (b, c, h, w)."""
        is_global = self.split(self.delta(delta))  # Eq. 14
        y_global, y_local = self.routing.take_apart(self.norm_before(y), is_global)  # Eq. 15
        y_global = self._through(self.attention, y_global)  # Eq. 16
        y_local = self._through(self.refinement, y_local)
        return self.routing.put_together(y_global, y_local, is_global)

    def _through(self, branch: nn.Module | None, y: Tensor) -> Tensor:
        if branch is None:
            return y
        return y + branch(y) if self.options.branch_residual else branch(y)
