"""A small U-Net: the baseline that the Mamba networks have to beat."""

from itertools import pairwise
from typing import Annotated, Literal, Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from cracklib.blocks import mobilenet
from cracklib.blocks.heads import LightDetailHead, classifier
from cracklib.blocks.layers import Norm, conv_norm, upsample
from cracklib.models.segmenter import Segmenter
from cracklib.options import Count, Options

WIDTHS = (16, 32, 64, 128, 128)


class UNetConfig(Options):
    widths: Annotated[tuple[Count, ...], Field(min_length=1)] = WIDTHS
    """Channels at full size, half size, and so on."""
    norm: Norm = "batch"
    backbone: Literal["paper", "mobilenet"] = "paper"
    """The second has the default model's encoder and head, with a U-Net's decoder between them."""

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if self.backbone == "mobilenet" and self.widths != WIDTHS:
            raise ValueError("the mobilenet backbone has widths of its own.")
        return self


class UNet(Segmenter):
    config: UNetConfig

    def __init__(self, config: UNetConfig) -> None:
        super().__init__(config)
        norm = config.norm

        def twice(inputs: int, outputs: int) -> nn.Sequential:
            return conv_norm(inputs, outputs, norm) + conv_norm(outputs, outputs, norm)

        if config.backbone == "mobilenet":
            stem = mobilenet.mobilenet_stem()
            self.encoder = nn.ModuleList([stem[0], stem[1:], *mobilenet.mobilenet_steps()])
            self.decoder = nn.ModuleList(
                conv_norm(deep + skip, skip, norm)
                for deep, skip in pairwise(mobilenet.WIDTHS[::-1])
            )
            finest = mobilenet.WIDTHS[0]
            self.head = LightDetailHead(finest, finest, finest, norm)
        else:
            widths = config.widths
            self.encoder = nn.ModuleList(twice(*pair) for pair in pairwise([3, *widths]))
            self.decoder = nn.ModuleList(
                twice(deep + skip, skip) for deep, skip in pairwise(widths[::-1])
            )
            self.classify = classifier(widths[0])

    def segment(self, x: Tensor) -> list[Tensor]:
        size, is_plain = x.shape[2:], self.config.backbone == "paper"
        skips: list[Tensor] = []
        for layers in self.encoder:
            if skips and is_plain:  # MobileNet's own strides halve its maps
                x = F.max_pool2d(x, 2, ceil_mode=True)
            x = layers(x)
            skips.append(x)
        skips.pop()  # the deepest is x itself
        for layers in self.decoder:
            skip = skips.pop()
            x = layers(torch.cat([upsample(x, 2, skip.shape[2:]), skip], dim=1))
        return [self.classify(x) if is_plain else self.head(x, skips.pop(), size)]
