"""MixerCSeg (Zhao et al., CVPR 2026): stem, four TransMixer stages, DEGConv, SRF and a head."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import model_validator
from torch import Tensor, nn

from cracklib.blocks import mobilenet
from cracklib.blocks.attention import SelfAttention
from cracklib.blocks.degconv import DEGConv, DEGConvOptions
from cracklib.blocks.downsampling import InvertedBottleneck
from cracklib.blocks.heads import DetailHead, Head, LightDetailHead
from cracklib.blocks.layers import Norm, conv_norm
from cracklib.blocks.scan_rivals import ConvolutionScan, StatelessScan
from cracklib.blocks.srf import SRF, LevelFusion
from cracklib.blocks.ss2d import SS2D, ResidualBlock
from cracklib.blocks.transmixer import TransMixer, TransMixerOptions
from cracklib.models.segmenter import Segmenter
from cracklib.options import Count, FourCounts


class MixerCSegConfig(TransMixerOptions, DEGConvOptions):
    """The defaults are the paper's network."""

    widths: FourCounts = (16, 32, 64, 128)
    state_sizes: FourCounts = (8, 8, 16, 16)
    depth: Count = 1
    """Blocks in each stage."""
    expand: Count = 2
    """The scan's width over the stage's."""
    mixer: Literal["transmixer", "vmamba", "sequential", "parallel"] = "transmixer"
    """The last two stack a Mamba and a Transformer block, as in the paper's Fig. 3a."""
    scan: Literal["selective", "stateless", "convolution"] = "selective"
    """The last two replace the scan, to measure what it is worth."""
    degconv: bool = True
    decoder: Literal["srf", "segformer"] = "srf"
    decoder_width: Count = 8
    """Channels that each level brings to the head."""
    backbone: Literal["paper", "mobilenet"] = "paper"
    """The stem and the downsampling. The next two options shape the paper's."""
    stem_widths: tuple[Count, Count, Count] = (2, 4, 8)
    downsampling: Literal["bottleneck", "conv"] = "bottleneck"
    detail_path: bool = False
    """Spend a stem layer at half size, and show its features to the head."""
    norm: Norm = "group"
    """The norm after convolutions. The paper trains on one picture at a time, hence no batch."""

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        if any(width % (2 * self.heads) for width in self.widths):
            raise ValueError(f"widths must be multiples of twice the heads, {2 * self.heads}.")
        if self.backbone == "mobilenet" and self.widths != mobilenet.WIDTHS:
            raise ValueError(f"the mobilenet backbone needs the widths {mobilenet.WIDTHS}.")
        return self


class Parallel(nn.ModuleList):
    """Two mixers read the same input, and their results are added."""

    def forward(self, x: Tensor) -> Tensor:
        return self[0](x) + self[1](x)


def _mamba(width: int, state_size: int, config: MixerCSegConfig) -> SS2D:
    mamba = (
        TransMixer(width, state_size, config.expand, config)
        if config.mixer == "transmixer"
        else SS2D(width, state_size, config.expand, config.selection_norm, config.input_norm)
    )
    if config.scan == "stateless":
        mamba.scan = StatelessScan()
    elif config.scan == "convolution":
        mamba.scan = ConvolutionScan(mamba.inner, state_size)
    return mamba


def _mixers(width: int, state_size: int, config: MixerCSegConfig) -> list[nn.Module]:
    mamba = _mamba(width, state_size, config)
    if config.mixer in ("transmixer", "vmamba"):
        return [mamba]
    both = [mamba, SelfAttention(width, config.heads, config.key_grid)]
    return both if config.mixer == "sequential" else [Parallel(both)]


def _stage(width: int, state_size: int, config: MixerCSegConfig) -> nn.Sequential:
    mixers = [mixer for _ in range(config.depth) for mixer in _mixers(width, state_size, config)]
    return nn.Sequential(*(ResidualBlock(width, mixer, mlp_expand=2) for mixer in mixers))


def _backbone(config: MixerCSegConfig) -> tuple[nn.Sequential, list[nn.Module]]:
    """The stem, and the three steps down between the stages."""
    if config.backbone == "mobilenet":
        return mobilenet.mobilenet_stem(), mobilenet.mobilenet_steps()
    norm = config.norm
    widths = pairwise([3, *config.stem_widths, config.widths[0]])
    strides = (2, 1, 2, 1) if config.detail_path else (2, 2, 1, 1)
    stem = [conv_norm(*pair, norm, stride=s) for pair, s in zip(widths, strides, strict=True)]
    steps: list[nn.Module] = [
        InvertedBottleneck(*pair, norm)
        if config.downsampling == "bottleneck"
        else conv_norm(*pair, norm, stride=2, relu=False)
        for pair in pairwise(config.widths)
    ]
    return nn.Sequential(*stem), steps


class MixerCSeg(Segmenter):
    config: MixerCSegConfig

    def __init__(self, config: MixerCSegConfig) -> None:
        super().__init__(config)
        widths, norm = config.widths, config.norm
        self.stem, steps = _backbone(config)
        self.downsampling = nn.ModuleList([nn.Identity(), *steps])
        self.stages = nn.ModuleList(
            _stage(*sizes, config) for sizes in zip(widths, config.state_sizes, strict=True)
        )
        self.degconvs = nn.ModuleList(
            DEGConv(width, config) if config.degconv else nn.Identity() for width in widths
        )
        channels = config.decoder_width
        self.decoder = (SRF if config.decoder == "srf" else LevelFusion)(widths, channels, norm)
        self.head: nn.Module
        if not config.detail_path:
            self.head = Head(4 * channels, 2 * channels, norm)
        elif config.backbone == "mobilenet":
            self.head = LightDetailHead(4 * channels, 2 * channels, mobilenet.WIDTHS[0], norm)
        else:
            self.head = DetailHead(4 * channels, 2 * channels, config.stem_widths[1], norm)

    def segment(self, x: Tensor) -> list[Tensor]:
        size = x.shape[2:]
        *to_half, to_quarter, last = self.stem
        for layer in to_half:
            x = layer(x)
        detail, x = x, last(to_quarter(x))  # with a detail path, at 1/2 and 1/4 of the size
        features = []
        for down, stage, degconv in zip(self.downsampling, self.stages, self.degconvs, strict=True):
            x = stage(down(x))  # F₁ to F₄, at 1/4 to 1/32 of the picture's size
            features.append(degconv(x))
        fused = self.decoder(features)
        if self.config.detail_path:
            return [self.head(fused, detail, size)]
        return [self.head(fused, size)]
