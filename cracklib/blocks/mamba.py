"""The one-dimensional Mamba block (MixerCSeg Eq. 1 to 6)."""

import math

import torch
from torch import Tensor, nn

from cracklib.ops import causal_conv1d, selective_scan


def initial_scan_parameters(
    channels: tuple[int, ...], state_size: int, largest_delta: float = 0.1
) -> tuple[nn.Parameter, nn.Parameter, nn.Parameter]:
    """log(-A), D and Δ's bias, as Mamba starts them.

    A = -1 … -N in every channel, and Δ is spread log-uniformly over 0.001 to 0.1, so that the
    channels begin with memories from about one token to about a thousand.
    """
    A_log = torch.arange(1.0, state_size + 1).log().repeat(*channels, 1)
    logs = math.log(largest_delta / 100), math.log(largest_delta)
    delta = torch.empty(channels).uniform_(*logs).exp()
    delta_bias = delta.expm1().log()  # the inverse of softplus
    return nn.Parameter(A_log), nn.Parameter(torch.ones(channels)), nn.Parameter(delta_bias)


class MambaBlock(nn.Module):
    """(b, l, width) → (b, l, width). Each output sees only its own and earlier tokens.

    Eq. 5 writes Δ = softplus(x). As in Mamba itself, x first passes a low-rank layer with a bias,
    and a SiLU follows the convolution of Eq. 1.
    """

    def __init__(
        self, width: int, state_size: int = 16, expand: int = 2, conv_width: int = 4
    ) -> None:
        super().__init__()
        inner, rank = width * expand, math.ceil(width / 16)
        self.sizes = [rank, state_size, state_size]
        self.in_proj = nn.Linear(width, 2 * inner, bias=False)
        self.conv = nn.Conv1d(inner, inner, conv_width, groups=inner)
        self.x_proj = nn.Linear(inner, sum(self.sizes), bias=False)
        self.delta_proj = nn.Linear(rank, inner, bias=False)
        self.A_log, self.D, self.delta_bias = initial_scan_parameters((inner,), state_size)
        self.out_proj = nn.Linear(inner, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x, z = self.in_proj(tokens).mT.chunk(2, dim=1)  # each (b, inner, l)
        x = causal_conv1d(x, self.conv.weight[:, 0], self.conv.bias, activation="silu")
        low_rank, B, C = self.x_proj(x.mT).split(self.sizes, dim=-1)
        delta, A = self.delta_proj(low_rank), -self.A_log.exp()
        y = selective_scan(
            x, delta.mT, A, B.mT, C.mT, self.D, z, self.delta_bias, delta_softplus=True
        )
        return self.out_proj(y.mT)
