"""A small U-Net: the baseline that the Mamba networks have to beat."""

from itertools import pairwise
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from cracklib.blocks.heads import classifier
from cracklib.blocks.layers import Norm, conv_norm, upsample
from cracklib.models.segmenter import Segmenter
from cracklib.options import Count, Options


class UNetConfig(Options):
    widths: Annotated[tuple[Count, ...], Field(min_length=1)] = (16, 32, 64, 128, 128)
    """Channels at full size, half size, and so on."""
    norm: Norm = "batch"


class UNet(Segmenter):
    config: UNetConfig

    def __init__(self, config: UNetConfig) -> None:
        super().__init__(config)

        def twice(inputs: int, outputs: int) -> nn.Sequential:
            return conv_norm(inputs, outputs, config.norm) + conv_norm(
                outputs, outputs, config.norm
            )

        widths = config.widths
        self.encoder = nn.ModuleList(twice(*pair) for pair in pairwise([3, *widths]))
        self.decoder = nn.ModuleList(
            twice(deep + skip, skip) for deep, skip in pairwise(widths[::-1])
        )
        self.classify = classifier(widths[0])

    def segment(self, x: Tensor) -> list[Tensor]:
        skips: list[Tensor] = []
        for layers in self.encoder:
            x = layers(F.max_pool2d(x, 2, ceil_mode=True) if skips else x)
            skips.append(x)
        for layers, skip in zip(self.decoder, skips[-2::-1], strict=True):
            x = layers(torch.cat([upsample(x, 2, skip.shape[2:]), skip], dim=1))
        return [self.classify(x)]
