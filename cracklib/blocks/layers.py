"""Small parts that several blocks share.

Every feature map is (b, c, h, w), stored channels-last. A linear layer on the channels is written
as a 1×1 convolution: it is the same sum, and torch's CPU convolutions are the faster code.
"""

from typing import Literal

import torch
import torch.distributed as distributed
import torch.nn.functional as F
from torch import Tensor, nn

from cracklib.runtime.processes import several_processes, sum_over_processes

Norm = Literal["batch", "group", "channel"]


class Probe(nn.Identity):
    """Changes nothing. It gives an intermediate result a name that a forward hook can find."""


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over each pixel's channels."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class BatchNorm(nn.BatchNorm2d):
    """BatchNorm that also trains on a single pixel, and on a batch spread over processes."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and several_processes():
            return self._over_all_processes(x.float())
        if self.training and x[:, 0].numel() == 1:  # one number has no variance
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)
        return super().forward(x)

    def _over_all_processes(self, x: Tensor) -> Tensor:
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        count = x[:, 0].numel() * distributed.get_world_size()
        mean = sum_over_processes(x.sum((0, 2, 3))) / count
        centred = x - mean[:, None, None]
        variance = sum_over_processes(centred.square().sum((0, 2, 3))) / count
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(variance * count / max(count - 1, 1), self.momentum)
        x = centred * torch.rsqrt(variance + self.eps)[:, None, None]
        return x * self.weight[:, None, None] + self.bias[:, None, None] if self.affine else x


def make_norm(kind: Norm, channels: int) -> nn.Module:
    if kind == "group":
        return nn.GroupNorm(channels // 8 if channels % 8 == 0 else 1, channels)
    return BatchNorm(channels) if kind == "batch" else ChannelNorm(channels)


def pointwise(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 1, bias=bias)


def depthwise(channels: int, stride: int = 1, bias: bool = True, kernel: int = 3) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, kernel, stride, kernel // 2, groups=channels, bias=bias)


def conv_norm(
    inputs: int, outputs: int, norm: Norm, kernel: int = 3, stride: int = 1, relu: bool = True
) -> nn.Sequential:
    """Convolution, norm and ReLU. Stride 2 gives ⌈h/2⌉ × ⌈w/2⌉."""
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    layers = nn.Sequential(conv, make_norm(norm, outputs))
    return layers.append(nn.ReLU(inplace=True)) if relu else layers


def feed_forward(width: int, expand: int) -> nn.Sequential:
    hidden = width * expand
    return nn.Sequential(pointwise(width, hidden), nn.GELU(), pointwise(hidden, width))


def upsample(x: Tensor, factor: int, size: tuple[int, ...]) -> Tensor:
    """Enlarge bilinearly by `factor`, then trim to `size`.

    An odd side was rounded up on the way down (25 → 13). Stretching 13 straight to 25 would slide
    the features off their pixels; 13 → 26 → 25 does not.
    """
    if factor > 1:
        x = F.interpolate(x, scale_factor=factor, mode="bilinear")
    return trim(x, size)


def trim(x: Tensor, size: tuple[int, ...]) -> Tensor:
    return x if x.shape[2:] == size else x[:, :, : size[0], : size[1]]


class SqueezeExcitation(nn.Module):
    """Scales each channel by a gate computed from the whole picture's mean."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            pointwise(channels, hidden), nn.SiLU(), pointwise(hidden, channels), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x.mean((2, 3), keepdim=True))
