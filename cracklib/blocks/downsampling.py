"""MixerCSeg's step between stages. The paper omits it; the sizes are its released code's."""

from torch import Tensor, nn

from cracklib.blocks.layers import Norm, SqueezeExcitation, conv_norm, depthwise, make_norm


class InvertedBottleneck(nn.Module):
    """(b, inputs, h, w) → (b, outputs, ⌈h/2⌉, ⌈w/2⌉), between two depth-wise residuals."""

    def __init__(self, inputs: int, outputs: int, norm: Norm) -> None:
        super().__init__()
        wide = 4 * outputs
        self.before = depthwise(inputs)
        self.bottleneck = nn.Sequential(
            conv_norm(inputs, wide, norm, kernel=1),
            depthwise(wide, stride=2, bias=False),
            make_norm(norm, wide),
            nn.ReLU(),
            SqueezeExcitation(wide, wide // 4),
            conv_norm(wide, outputs, norm, kernel=1, relu=False),
        )
        self.after = depthwise(outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.bottleneck(x + self.before(x))
        return x + self.after(x)
