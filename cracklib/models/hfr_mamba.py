"""HFR-Mamba: a wavelet branch beside four RVSS stages, SPA on the skips, and a rising decoder.

The paper gives no widths or depths. Ours are chosen to meet its parameter and operation counts.
"""

from itertools import pairwise

from pydantic import field_validator
from torch import Tensor, nn

from cracklib.blocks.heads import classifier
from cracklib.blocks.hf_ss2d import HFSS2D, Fusion
from cracklib.blocks.hfr_decoder import DecoderOptions, DirectDecoder, MultiScaleDecoder
from cracklib.blocks.layers import conv_norm
from cracklib.blocks.ss2d import ResidualBlock
from cracklib.blocks.wavelet_branch import WaveletBranch
from cracklib.models.segmenter import Segmenter
from cracklib.ops.wavelet import filter_bank
from cracklib.options import Count, FourCounts, Fraction


class HFRMambaConfig(DecoderOptions):
    """The defaults are our reading of the paper's network."""

    depths: FourCounts = (5, 6, 7, 2)
    state_size: Count = 16
    expand: Count = 2
    """The scan's width over the stage's."""
    mlp_expand: Count = 4
    selection_norm: bool = False
    """Normalise the scan's Δ, B and C, so that it trains at the full rate and becomes selective."""
    wavelet_branch: bool = True
    wavelet: str = "haar"
    fusion: Fusion = "weighted"
    psi: Fraction = 0.6
    """ψ, the high-frequency share in weighted fusion."""

    @field_validator("wavelet")
    @classmethod
    def _known_wavelet(cls, name: str) -> str:
        filter_bank(name)
        return name


class HFRMamba(Segmenter):
    config: HFRMambaConfig

    def __init__(self, config: HFRMambaConfig) -> None:
        super().__init__(config)
        widths = config.widths

        def rvss(width: int) -> nn.Module:
            mixer = HFSS2D(
                width,
                config.state_size,
                config.expand,
                config.fusion,
                config.psi,
                config.selection_norm,
            )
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
