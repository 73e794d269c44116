"""Spatial Refinement Multi-Level Fusion (MixerCSeg Eq. 24 to 26), and the decoder it replaces."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cracklib.blocks.layers import Norm, Probe, conv_norm, pointwise, upsample


class LevelFusion(nn.Module):
    """Four maps, finest first → (b, 4 · channels, h₁, w₁): narrowed, enlarged and concatenated.

    This much is SegFormer's decoder, the baseline of the paper's Table 3.
    """

    def __init__(self, widths: Sequence[int], channels: int, norm: Norm) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(conv_norm(width, channels, norm, kernel=1) for width in widths)

    def levels(self, features: Sequence[Tensor]) -> list[Tensor]:
        """Eq. 25."""
        size = features[0].shape[2:]
        pairs = enumerate(zip(self.narrow, features, strict=True))
        return [upsample(narrow(x), 2**level, size) for level, (narrow, x) in pairs]

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        return torch.cat(self.levels(features), dim=1)


class SRF(LevelFusion):
    """The finest level says where the coarser ones may speak.

    Eq. 24 computes α from F′ᵢ, but the paper's text and its code use F′₁, and so do we.
    """

    def __init__(self, widths: Sequence[int], channels: int, norm: Norm) -> None:
        super().__init__(widths, channels, norm)
        self.attention = nn.Sequential(pointwise(channels, 1), nn.Sigmoid())
        self.before, self.after = Probe(), Probe()  # the three coarse levels, concatenated

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        finest, *coarse = self.levels(features)
        refined = self.attention(finest) * self.before(torch.cat(coarse, dim=1))  # Eq. 24 and 26
        return torch.cat([finest, self.after(refined)], dim=1)
