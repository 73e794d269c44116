"""HFR-Mamba: a wavelet branch beside four RVSS stages, SPA on the skips, and a rising decoder.

The paper gives no widths or depths. Ours are chosen to meet its parameter and operation counts.
"""

from itertools import pairwise
from typing import Annotated, Literal

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn

from cracklib.blocks.attention import SelfAttention
from cracklib.blocks.heads import Head, classifier
from cracklib.blocks.layers import BatchNorm, SqueezeExcitation, conv_norm, pointwise, upsample
from cracklib.blocks.rvss import HFSS2D, Fusion
from cracklib.blocks.spa import SPA, StripPooling
from cracklib.blocks.ss2d import ResidualBlock
from cracklib.blocks.wavelet_branch import WaveletBranch
from cracklib.models.segmenter import Segmenter
from cracklib.ops.wavelet import filter_bank
from cracklib.options import Count, FourCounts, Fraction, Options

Width = Annotated[int, Field(gt=0, multiple_of=4)]


class HFRMambaConfig(Options):
    """The defaults are our reading of the paper's network."""

    widths: tuple[Width, Width, Width, Width] = (64, 128, 256, 512)
    depths: FourCounts = (5, 6, 7, 2)
    state_size: Count = 16
    expand: Count = 2
    """The scan's width over the stage's."""
    mlp_expand: Count = 4
    wavelet_branch: bool = True
    wavelet: str = "haar"
    fusion: Fusion = "weighted"
    psi: Fraction = 0.6
    """ψ, the high-frequency share in weighted fusion."""
    decoder: Literal["multiscale", "direct"] = "multiscale"
    """"direct" is Table 5's backbone: the mean of each stage's logits, enlarged."""
    skip: Literal["spa", "none", "squeeze-excitation", "strip-pooling", "self-attention"] = "spa"
    snake_taps: Literal[3, 5, 7, 9] = 3
    deep_supervision: bool = True

    @field_validator("wavelet")
    @classmethod
    def _known_wavelet(cls, name: str) -> str:
        filter_bank(name)
        return name


class AttentionSkip(SelfAttention):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _skip(width: int, config: HFRMambaConfig) -> nn.Module:
    match config.skip:
        case "spa":
            return SPA(width, config.snake_taps)
        case "squeeze-excitation":
            return SqueezeExcitation(width, width // 4)
        case "strip-pooling":
            return StripPooling(width)
        case "self-attention":
            return AttentionSkip(width, heads=1)
    return nn.Identity()


class DecoderStage(nn.Module):
    """Eq. 7. As printed, it adds maps of two sizes; the deeper one must be enlarged first."""

    def __init__(self, deep: int, width: int) -> None:
        super().__init__()
        self.narrow = pointwise(deep, width)  # before the upsampling: the same, on fewer pixels
        self.convs = nn.Sequential()
        for _ in range(2):
            self.convs += nn.Sequential(
                nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), BatchNorm(width)
            )

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        return self.convs(upsample(self.narrow(deep), 2, skip.shape[2:]) + skip)


class MultiScaleDecoder(nn.Module):
    """Four maps, finest first → the logits, and with deep supervision those of each stage."""

    def __init__(self, config: HFRMambaConfig) -> None:
        super().__init__()
        widths = config.widths
        self.skips = nn.ModuleList(_skip(width, config) for width in widths[:3])
        self.stages = nn.ModuleList(DecoderStage(deep, width) for width, deep in pairwise(widths))
        self.sides = nn.ModuleList(classifier(w) for w in widths[:3] if config.deep_supervision)
        self.head = Head(widths[0], widths[0], "batch")

    def forward(self, features: list[Tensor], size: tuple[int, ...]) -> list[Tensor]:
        decoded = [features[3]]
        for level in (2, 1, 0):
            decoded.insert(0, self.stages[level](decoded[0], self.skips[level](features[level])))
        sides = [side(x) for side, x in zip(self.sides, decoded, strict=False)]
        return [self.head(decoded[0], size), *sides]


class DirectDecoder(nn.ModuleList):
    def forward(self, features: list[Tensor], size: tuple[int, ...]) -> list[Tensor]:
        levels = enumerate(zip(self, features, strict=True))
        logits = [upsample(classify(x), 4 * 2**i, size) for i, (classify, x) in levels]
        return [torch.stack(logits).mean(0)]


class HFRMamba(Segmenter):
    config: HFRMambaConfig

    def __init__(self, config: HFRMambaConfig) -> None:
        super().__init__(config)
        widths = config.widths

        def rvss(width: int) -> nn.Module:
            mixer = HFSS2D(width, config.state_size, config.expand, config.fusion, config.psi)
            return ResidualBlock(width, mixer, config.mlp_expand)

        def halve(inputs: int, outputs: int, relu: bool = False) -> nn.Module:
            return conv_norm(inputs, outputs, "batch", stride=2, relu=relu)

        stem = nn.Sequential(halve(3, widths[0] // 2, relu=True), halve(widths[0] // 2, widths[0]))
        self.downsampling = nn.ModuleList([stem, *(halve(*pair) for pair in pairwise(widths))])
        self.stages = nn.ModuleList(
            nn.ModuleList(rvss(width) for _ in range(depth))
            for width, depth in zip(widths, config.depths, strict=True)
        )
        self.decoder = (
            MultiScaleDecoder(config)
            if config.decoder == "multiscale"
            else DirectDecoder(classifier(width) for width in widths)
        )
        inner = [width * config.expand for width in widths]
        self.wavelet_branch = (
            WaveletBranch(inner, config.wavelet) if config.wavelet_branch else None
        )

    def segment(self, x: Tensor) -> list[Tensor]:
        size = x.shape[2:]
        highs = [None] * 4 if self.wavelet_branch is None else self.wavelet_branch(x)
        features = []
        for down, blocks, high in zip(self.downsampling, self.stages, highs, strict=True):
            x = down(x)
            for block in blocks.children():
                x = block(x, high)  # Eq. 2
            features.append(x)
        return self.decoder(features, size)
